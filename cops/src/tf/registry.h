// Questions about what the runtime has registered already.
#pragma once

#include <stddef.h>

#include "tf/c_api.h"
#include "tf/op_def.h"

namespace opbridge {

// A kernel with a higher priority wins. Other libraries register at 0.
constexpr int kNativePriority = -1;
constexpr int kFallbackPriority = -2;

// What the runtime has under a name. A definition fits if it has our numbers of inputs and outputs
// and all our attrs; a kernel of ours under any other would break the graphs that use it.
enum class Definition { kNone, kFits, kOther };

// A summary of an op's kernels.
struct Kernels {
  bool native_cpu = false, native_gpu = false;  // ours, from another copy of a library
  bool foreign = false;                         // neither ours nor the Go fallback's
};

// The functions that answer are not in libtensorflow_framework, and Python opens their library
// locally, so they are looked up at run time.
class Registry {
 public:
  Registry();
  Registry(const Registry&) = delete;
  ~Registry();

  // False if the process has no C API for graphs. The methods below then report nothing.
  bool readable() const { return graph_ != nullptr; }

  Definition DefinitionOf(const char* name, const OpDef& ours) const;
  Kernels KernelsOf(const char* op) const;

 private:
  struct Buffer {  // TF_Buffer
    const unsigned char* data;
    size_t size;
  };

  bool Bind(void* library);

  void* (*new_graph_)();
  void (*delete_graph_)(void*);
  Buffer* (*new_buffer_)();
  void (*delete_buffer_)(Buffer*);
  void (*get_op_def_)(void* graph, const char* op, Buffer*, TF_Status*);
  Buffer* (*get_kernels_)(const char* op, TF_Status*);

  void* graph_ = nullptr;
  TF_Status* const status_;
};

}  // namespace opbridge
