#include "base/shape.h"

#include <string.h>

namespace opbridge {

Shape& Shape::operator=(const Shape& other) {
  rank_ = other.rank_;
  memmove(dims_, other.dims_, rank_ * sizeof(int64_t));
  return *this;
}

Shape Shape::Slice(int begin, int end) const {
  if (end < 0) end += rank_;
  Shape slice;
  for (int i = begin; i < end; ++i) slice.Append(dims_[i]);
  return slice;
}

int64_t Shape::size() const {
  if (rank_ > kMaxRank) return -1;
  // TensorFlow aborts when the running product overflows, even if a later dimension is 0.
  int64_t size = 1;
  for (int i = 0; i < rank_; ++i) {
    if (dims_[i] < 0 || __builtin_mul_overflow(size, dims_[i], &size)) return -1;
  }
  return size;
}

bool Shape::operator==(const Shape& other) const {
  return rank_ == other.rank_ && memcmp(dims_, other.dims_, rank_ * sizeof(int64_t)) == 0;
}

}  // namespace opbridge
