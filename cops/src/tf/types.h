// The element types of tensors, and a view of a tensor.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "simd/half.h"
#include "tf/c_api.h"

namespace opbridge {

// An element of a string tensor. This is the layout of TF_TString, whose accessors older
// runtimes keep out of libtensorflow_framework. The low two bits say where the bytes are.
class String {
 public:
  size_t size() const {
    if (kind() == kInline) return raw_[0] >> 2;
    return (kind() == kOffset ? Field<uint32_t>(0) : Field<uint64_t>(0)) >> 2;
  }

  const char* data() const {
    const char* self = reinterpret_cast<const char*>(raw_);
    if (kind() == kInline) return self + 1;
    if (kind() == kOffset) return self + Field<uint32_t>(4);
    return Field<const char*>(kind() == kHeap ? 16 : 8);
  }

  bool operator==(const String& other) const {
    return size() == other.size() && (size() == 0 || memcmp(data(), other.data(), size()) == 0);
  }

  // Gives an element of a new output its size, and returns where its bytes go, or null for want of
  // memory. TensorFlow frees them.
  char* Make(size_t size) {
    const bool fits = size + 2 <= sizeof raw_;
    char* bytes = fits ? reinterpret_cast<char*>(raw_) + 1 : static_cast<char*>(malloc(size + 1));
    if (!bytes) return nullptr;
    if (fits) {
      raw_[0] = static_cast<unsigned char>(size << 2 | kInline);
    } else {
      const uint64_t fields[] = {size << 2 | kHeap, size, reinterpret_cast<uintptr_t>(bytes)};
      memcpy(raw_, fields, sizeof fields);
    }
    bytes[size] = 0;
    return bytes;
  }

 private:
  enum Kind { kInline, kHeap, kOffset, kView };
  Kind kind() const { return static_cast<Kind>(raw_[0] & 3); }

  template <class T>
  T Field(int offset) const {
    T value;
    memcpy(&value, raw_ + offset, sizeof value);
    return value;
  }

  alignas(8) unsigned char raw_[24];
};

constexpr TF_DataType DataTypeOf(const Half*) { return TF_HALF; }
constexpr TF_DataType DataTypeOf(const BFloat16*) { return TF_BFLOAT16; }
constexpr TF_DataType DataTypeOf(const float*) { return TF_FLOAT; }
constexpr TF_DataType DataTypeOf(const double*) { return TF_DOUBLE; }
constexpr TF_DataType DataTypeOf(const int8_t*) { return TF_INT8; }
constexpr TF_DataType DataTypeOf(const int16_t*) { return TF_INT16; }
constexpr TF_DataType DataTypeOf(const int32_t*) { return TF_INT32; }
constexpr TF_DataType DataTypeOf(const int64_t*) { return TF_INT64; }
constexpr TF_DataType DataTypeOf(const uint8_t*) { return TF_UINT8; }
constexpr TF_DataType DataTypeOf(const uint16_t*) { return TF_UINT16; }
constexpr TF_DataType DataTypeOf(const bool*) { return TF_BOOL; }
constexpr TF_DataType DataTypeOf(const String*) { return TF_STRING; }

template <class T>
constexpr TF_DataType kDataType = DataTypeOf(static_cast<const T*>(nullptr));

// A dense, row-major tensor, valid until the kernel's Compute returns.
template <class T>
struct Tensor {
  T* data = nullptr;
  Shape shape;

  int rank() const { return shape.rank(); }
  int64_t size() const { return shape.size(); }
  T& operator[](int64_t index) const { return data[index]; }
};

}  // namespace opbridge
