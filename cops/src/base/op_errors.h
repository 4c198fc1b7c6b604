// Checks that the CPU and GPU kernels share. The Go fallback gives the same messages.
#pragma once

#include "base/shape.h"

namespace opbridge {

// Each check reports to errors.InvalidArgument, and says whether the shapes are good.

template <class Errors>
bool CheckGradShapes(Errors& errors, const Shape& gradients, const Shape& features) {
  if (gradients == features) return true;
  errors.InvalidArgument("gradients and features must have the same shape, but have {} and {}",
                         gradients, features);
  return false;
}

template <class Errors>
bool CheckGatherTreeShapes(Errors& errors, const Shape& step_ids, const Shape& parent_ids,
                           const Shape& lengths, const Shape& end_token) {
  if (step_ids.rank() != 3) {
    errors.InvalidArgument("step_ids must have rank 3, but has shape {}", step_ids);
  } else if (parent_ids != step_ids) {
    errors.InvalidArgument("parent_ids must have the shape of step_ids, {}, but has {}", step_ids,
                           parent_ids);
  } else if (lengths != Shape{step_ids[1]}) {
    errors.InvalidArgument("max_sequence_lengths must have shape [{}], the batch size, but has {}",
                           step_ids[1], lengths);
  } else if (end_token.rank() != 0) {
    errors.InvalidArgument("end_token must be a scalar, but has shape {}", end_token);
  } else {
    return true;
  }
  return false;
}

template <class Errors>
void ReportBadParent(Errors& errors, const Shape& shape, int64_t offset, int32_t parent) {
  const int64_t batch = shape[1], width = shape[2];
  errors.InvalidArgument(
      "parent_ids at {} is {}, but a parent must be at least 0 and less than the beam width {}",
      Shape{offset / width / batch, offset / width % batch, offset % width}, parent, width);
}

}  // namespace opbridge
