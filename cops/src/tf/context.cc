#include "tf/context.h"

#include <stdlib.h>

namespace opbridge {
namespace {

constexpr size_t kAlignment = 64;

// No machine maps more. Refusing early also keeps kernels' index arithmetic far from overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 47;

// Scratch space of this size comes from TensorFlow's allocator, and so counts against its limit.
constexpr int64_t kLargeScratch = 1 << 20;

// The start of a block of scratch space.
struct ScratchHeader {
  void* previous;
  TF_Tensor* owner;  // null if the block is malloc's
};

// The context keeps its tensors alive, so a handle can go at once. It must: TensorFlow reuses an
// input's buffer only if nothing else refers to it.
void* Release(TF_Tensor* tensor) {
  void* data = TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  return data;
}

}  // namespace

void Errors::Fail(TF_Code code, const Message& message) {
  if (ok()) TF_SetStatus(status_, code, message.c_str());
}

Attrs::~Attrs() {
  if (!ok()) TF_OpKernelConstruction_Failure(construction_, status_);
}

bool Attrs::Bool(const char* name) {
  unsigned char value = 0;
  if (ok()) TF_OpKernelConstruction_GetAttrBool(construction_, name, &value, status_);
  return value;
}

int64_t Attrs::Int(const char* name) {
  int64_t value = 0;
  if (ok()) TF_OpKernelConstruction_GetAttrInt64(construction_, name, &value, status_);
  return value;
}

float Attrs::Float(const char* name) {
  float value = 0;
  if (ok()) TF_OpKernelConstruction_GetAttrFloat(construction_, name, &value, status_);
  return value;
}

Keyword Attrs::String(const char* name) {
  Keyword value = {};
  if (ok()) {
    TF_OpKernelConstruction_GetAttrString(construction_, name, value.text, sizeof value.text - 1,
                                          status_);
  }
  return value;
}

Shape Attrs::Ints(const char* name) {
  int32_t count = 0, unused;
  if (ok()) TF_OpKernelConstruction_GetAttrSize(construction_, name, &count, &unused, status_);
  if (count > Shape::kMaxRank) {
    InvalidArgument("{} must have at most {} values, but has {}", name, Shape::kMaxRank, count);
  }
  int64_t values[Shape::kMaxRank];
  if (ok()) TF_OpKernelConstruction_GetAttrInt64List(construction_, name, values, count, status_);
  Shape list;
  for (int i = 0; ok() && i < count; ++i) list.Append(values[i]);
  return list;
}

Context::~Context() {
  if (!ok()) TF_OpKernelContext_Failure(context_, status_);
  while (void* block = scratch_) {
    const ScratchHeader header = *static_cast<ScratchHeader*>(block);
    scratch_ = header.previous;
    header.owner ? TF_DeleteTensor(header.owner) : free(block);
  }
}

const void* Context::ReadInput(int index, TF_DataType type, Shape* shape) {
  TF_Tensor* tensor = nullptr;
  if (ok()) TF_GetInput(context_, index, &tensor, status_);
  if (!ok()) return nullptr;
  // Another library may have defined the op, with other types: Addons changed some over time.
  if (TF_TensorType(tensor) != type) {
    InvalidArgument("input {} has a type that this kernel does not take; try `opbridge convert`",
                    index);
    TF_DeleteTensor(tensor);
    return nullptr;
  }
  for (int i = 0, rank = TF_NumDims(tensor); i < rank; ++i) shape->Append(TF_Dim(tensor, i));
  return Release(tensor);
}

int64_t Context::CheckedBytes(size_t element_size, const Shape& shape) {
  const int64_t size = shape.size();
  if (shape.rank() > Shape::kMaxRank) {
    InvalidArgument("the result would have more than {} dimensions", Shape::kMaxRank);
  } else if (size < 0 || size > kMaxBytes / static_cast<int64_t>(element_size)) {
    InvalidArgument("a tensor of shape {} is too large", shape);
  }
  return ok() ? size * element_size : 0;
}

void* Context::NewOutput(int index, TF_DataType type, size_t element_size, const Shape& shape,
                         std::initializer_list<int> reusable) {
  const int64_t bytes = CheckedBytes(element_size, shape);
  if (TF_ExpectedOutputDataType(context_, index) != type) {
    Fail(TF_INTERNAL, Message("output {} has a type that this kernel does not produce", index));
  }
  if (!ok()) return nullptr;
  int forwarded;
  TF_Tensor* tensor =
      reusable.size() == 0
          ? TF_AllocateOutput(context_, index, type, shape.dims(), shape.rank(), bytes, status_)
          : TF_ForwardInputOrAllocateOutput(context_, reusable.begin(),
                                            static_cast<int>(reusable.size()), index, shape.dims(),
                                            shape.rank(), &forwarded, status_);
  return ok() ? Release(tensor) : nullptr;
}

void* Context::NewScratch(size_t element_size, const Shape& shape) {
  const int64_t bytes = CheckedBytes(element_size, shape);
  if (!ok()) return nullptr;
  void* block;
  TF_Tensor* owner = nullptr;
  if (bytes >= kLargeScratch) {
    const int64_t size = kAlignment + bytes;  // TensorFlow aligns its tensors as we do
    TF_AllocatorAttributes on_host = {sizeof on_host, 1};
    owner = TF_AllocateTemp(context_, TF_UINT8, &size, 1, &on_host, status_);
    if (!ok()) return nullptr;
    block = TF_TensorData(owner);
  } else if (posix_memalign(&block, kAlignment, kAlignment + bytes) != 0) {
    Fail(TF_RESOURCE_EXHAUSTED, Message("out of memory for {} bytes of scratch space", bytes));
    return nullptr;
  }
  *static_cast<ScratchHeader*>(block) = {scratch_, owner};
  scratch_ = block;
  return static_cast<char*>(block) + kAlignment;
}

}  // namespace opbridge
