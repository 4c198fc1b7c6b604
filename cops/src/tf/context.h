// What a kernel sees of TensorFlow: Attrs when it is created, and a Context on every call.
#pragma once

#include <initializer_list>

#include "base/message.h"
#include "tf/c_api.h"
#include "tf/types.h"

namespace opbridge {

// Keeps the first error. Formats are Message's. Not for use inside a parallel loop.
class Errors {
 public:
  Errors(const Errors&) = delete;

  bool ok() const { return TF_GetCode(status_) == TF_OK; }

  template <class... Args>
  __attribute__((cold, noinline)) void InvalidArgument(const char* format, const Args&... args) {
    Fail(TF_INVALID_ARGUMENT, Message(format, args...));
  }

  template <class... Args>
  __attribute__((cold, noinline)) void Unimplemented(const char* format, const Args&... args) {
    Fail(TF_UNIMPLEMENTED, Message(format, args...));
  }

  void Fail(TF_Code code, const Message& message);

 protected:
  Errors() : status_(TF_NewStatus()) {}
  ~Errors() { TF_DeleteStatus(status_); }

  TF_Status* const status_;
};

// The value of a string attr, cut to a length that holds any keyword.
struct Keyword {
  char text[128];

  bool operator==(const char* other) const { return strcmp(text, other) == 0; }
  bool operator!=(const char* other) const { return !(*this == other); }
};

// A node's attrs. An error here fails the kernel's creation, so Compute never runs.
class Attrs : public Errors {
 public:
  explicit Attrs(TF_OpKernelConstruction* construction) : construction_(construction) {}
  ~Attrs();

  bool Bool(const char* name);
  int64_t Int(const char* name);
  float Float(const char* name);
  Keyword String(const char* name);

  // A list(int), of any values. More than Shape::kMaxRank of them are an error.
  Shape Ints(const char* name);

 private:
  TF_OpKernelConstruction* const construction_;
};

// One call of a kernel. After an error, tensors come back without data: check ok() once after
// allocating and before touching any. Outputs and scratch space start uninitialised.
class Context : public Errors {
 public:
  explicit Context(TF_OpKernelContext* context) : context_(context) {}
  ~Context();

  // Each tensor of a list counts, and has an index of its own.
  int inputs() const { return TF_NumInputs(context_); }
  int outputs() const { return TF_NumOutputs(context_); }

  template <class T>
  Tensor<const T> Input(int index) {
    Tensor<const T> input;
    input.data = static_cast<const T*>(ReadInput(index, kDataType<T>, &input.shape));
    return input;
  }

  // The output takes over the buffer of one of the `reusable` inputs if nothing else needs it.
  template <class T>
  Tensor<T> Output(int index, const Shape& shape, std::initializer_list<int> reusable = {}) {
    return {static_cast<T*>(NewOutput(index, kDataType<T>, sizeof(T), shape, reusable)), shape};
  }

  // Room for shape.size() values, aligned for any vector, until Compute returns.
  template <class T>
  T* Scratch(const Shape& shape) {
    return static_cast<T*>(NewScratch(sizeof(T), shape));
  }

  // The id of the graph's run, which all of its nodes share. See Parallel.
  int64_t step() const { return TF_StepId(context_); }

 private:
  const void* ReadInput(int index, TF_DataType type, Shape* shape);
  void* NewOutput(int index, TF_DataType type, size_t element_size, const Shape& shape,
                  std::initializer_list<int> reusable);
  void* NewScratch(size_t element_size, const Shape& shape);
  int64_t CheckedBytes(size_t element_size, const Shape& shape);

  TF_OpKernelContext* const context_;
  void* scratch_ = nullptr;  // the newest block; each starts with a ScratchHeader
};

}  // namespace opbridge
