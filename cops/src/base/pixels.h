// The check that the image kernels share. The Go fallback gives the same messages.
#pragma once

#include <stdint.h>

#include "base/shape.h"

namespace opbridge {

// Says whether an input has a rank, and int32 can index it. If not, it reports why.
template <class Errors>
bool CheckPixels(Errors& errors, const char* name, const Shape& shape, int rank) {
  if (shape.rank() != rank) {
    errors.InvalidArgument("{} must have rank {}, but has shape {}", name, rank, shape);
  } else if (shape.size() > INT32_MAX) {
    errors.InvalidArgument("{} must have at most {} elements, but has shape {}", name, INT32_MAX,
                           shape);
  }
  return errors.ok();
}

}  // namespace opbridge
