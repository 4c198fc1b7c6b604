// What the CUDA library does when it is opened. The CPU library defines the ops.
#include <string.h>

#include <initializer_list>

#include "base/manifest.h"
#include "cuda/shim.h"
#include "gen/op_defs.h"
#include "tf/registry.h"
#include "tf_version.h"  // written by the build

namespace opbridge {
namespace {

OPBRIDGE_MANIFEST(kDevice, "device=GPU");
OPBRIDGE_MANIFEST(kTensorFlow, "tf_version=" OPBRIDGE_TF_VERSION);

#define OPBRIDGE_QUOTE(...) #__VA_ARGS__
#define OPBRIDGE_TEXT(...) OPBRIDGE_QUOTE(__VA_ARGS__)

// What the loader holds against the driver. It reads the GPUs from the code itself.
OPBRIDGE_MANIFEST(kNvcc, "nvcc=" OPBRIDGE_TEXT(__CUDACC_VER_MAJOR__.__CUDACC_VER_MINOR__));

void Register(const Registry& registry, const OpDef& op, const GpuOp& gpu) {
  for (const char* name : {op.name, op.legacy_name}) {
    // An unprefixed name may belong to a stock op, so it is left alone when in doubt.
    const bool legacy = name != op.name;
    if (legacy && (!name || !registry.readable())) continue;
    if (registry.DefinitionOf(name, op) == Definition::kOther) continue;
    const Kernels kernels = registry.KernelsOf(name);
    if (!kernels.native_gpu && !(legacy && kernels.foreign)) gpu.add_kernels(name, kNativePriority);
  }
}

__attribute__((constructor)) void OnLoad() {
  const Registry registry;
  for (const OpDef& op : kOpDefs) {
    for (const GpuOp& gpu : kGpuOps) {
      if (strcmp(gpu.name, op.name) == 0) Register(registry, op, gpu);
    }
  }
}

}  // namespace
}  // namespace opbridge
