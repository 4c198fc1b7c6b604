// The seam between the file that sees TensorFlow's C++ headers and the one that sees our own C API.
#pragma once

namespace opbridge {

struct GpuOp {
  const char* name;
  // Registers the op's GPU kernels under a name.
  void (*add_kernels)(const char* name, int priority);
};

extern const GpuOp kGpuOps[5];

}  // namespace opbridge
