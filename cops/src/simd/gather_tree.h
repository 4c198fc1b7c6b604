// GatherTree on the CPU. It walks whole rows, so memory is read in order, and needs no scratch.
#pragma once

#include <atomic>

#include "base/parallel.h"
#include "math/beam_search.h"
#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Step t of batch entry b, going back in time. On entry its slots in beams hold the positions that
// the beams pass through; it puts the ids there, and the parents in the slots of step t - 1.
// Returns the first position that has a bad parent, or the width.
inline int64_t FollowParents(const BeamSearch& search, int64_t t, int64_t b, int32_t* beams) {
  const int64_t width = search.width, row = search.batch * width, at = t * row + b * width;
  int32_t* out = beams + at;
  int64_t bad = width;
  for (int64_t w = 0; w < width; ++w) {
    const int64_t position = t == search.Length(b) - 1 ? w : out[w];
    out[w] = search.step_ids[at + position];
    if (t == 0) continue;
    out[w - row] = search.parent_ids[at + position];
    if (!search.IsParent(out[w - row])) bad = Min(bad, position);
  }
  return bad;
}

// Fills the beams of batch entries [begin, end), and returns the rank of their least bad parent.
inline int64_t GatherBeams(const BeamSearch search, int64_t begin, int64_t end, int32_t* beams) {
  const int64_t width = search.width, row = search.batch * width;
  for (int64_t t = search.steps - 1; t >= 0; --t) {
    for (int64_t b = begin; b < end; ++b) {
      const int64_t at = t * row + b * width;
      if (t >= search.Length(b)) {
        for (int64_t w = 0; w < width; ++w) beams[at + w] = search.end_token;
      } else if (const int64_t bad = FollowParents(search, t, b, beams); bad < width) {
        return search.MirrorInTime(at + bad);
      }
    }
  }
  for (int64_t t = 1; t < search.steps; ++t) {
    for (int64_t i = t * row + begin * width; i < t * row + end * width; ++i) {
      beams[i] = beams[i - row] == search.end_token ? search.end_token : beams[i];
    }
  }
  return kNoBadParent;
}

// Fills beams, which is not empty, and returns the rank of the bad parent to report.
inline int64_t GatherTree(const BeamSearch& search, int32_t* beams) {
  std::atomic<int64_t> least{kNoBadParent};
  ParallelFor(search.batch, 1.0 * search.steps * search.width, [&](int64_t begin, int64_t end) {
    const int64_t bad = GatherBeams(search, begin, end, beams);
    for (int64_t seen = least; bad < seen && !least.compare_exchange_weak(seen, bad);) {
    }
  });
  return least;
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
