// GatherTree's problem, as the CPU and GPU kernels both take it.
#pragma once

#include <stdint.h>

#include "math/scalar.h"

namespace opbridge {

// A finished beam search. The ids are [steps, batch, width] and the lengths [batch].
struct BeamSearch {
  const int32_t* step_ids;
  const int32_t* parent_ids;
  const int32_t* lengths;
  int32_t end_token;
  int64_t steps, batch, width;

  OPBRIDGE_INLINE int64_t Length(int64_t b) const { return Min<int64_t>(steps, lengths[b]); }

  OPBRIDGE_INLINE bool IsParent(int32_t id) const { return id >= 0 && id < width; }

  // Ranks the parent at [t, b, w] so that, of several bad ones, the least is reported: the one at
  // the latest step, then the first in its row. Applied to an offset, it gives the rank, and back.
  OPBRIDGE_INLINE int64_t MirrorInTime(int64_t offset) const {
    const int64_t row = batch * width;
    return (steps - 1 - offset / row) * row + offset % row;
  }
};

// In place of a rank: every parent on a followed path is good.
constexpr int64_t kNoBadParent = INT64_MAX;

}  // namespace opbridge
