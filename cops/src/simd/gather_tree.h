// GatherTree on the CPU. It walks whole rows, so memory is read in order, and needs no scratch.
#pragma once

#include <atomic>

#include "math/beam_search.h"
#include "simd/map.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Traces the beams of batch entries [begin, end) back in time, and returns the rank of their least
// bad parent. Until step t is reached, its slots in beams hold the positions to pass through.
inline int64_t TraceBeams(const BeamSearch search, int64_t begin, int64_t end, int32_t* beams) {
  const int64_t width = search.width, row = search.batch * width;
  for (int64_t t = search.steps - 1; t >= 0; --t) {
    for (int64_t b = begin; b < end; ++b) {
      const int64_t at = t * row + b * width, last = search.Length(b) - 1;
      const int32_t *ids = search.step_ids + at, *parents = search.parent_ids + at;
      int32_t* out = beams + at;
      int64_t bad = width;
      if (t > last) {
        for (int64_t w = 0; w < width; ++w) out[w] = search.end_token;
      } else if (t == 0) {
        for (int64_t w = 0; w < width; ++w) out[w] = ids[t == last ? w : out[w]];
      } else {
        for (int64_t w = 0; w < width; ++w) {
          const int64_t position = t == last ? w : out[w];
          const int32_t parent = parents[position];
          out[w] = ids[position];
          out[w - row] = parent;
          if (__builtin_expect(!search.IsParent(parent), false)) bad = Min(bad, position);
        }
      }
      if (bad < width) return search.MirrorInTime(at + bad);
    }
  }
  return kNoBadParent;
}

#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
constexpr int kNarrowWidth = kLanes<int32_t>;

// TraceBeams for the usual widths, where a vector holds the beams of one or more batch entries and
// a step is two permutations. It only says whether all parents were good.
inline bool TraceNarrowBeams(const BeamSearch search, int64_t begin, int64_t end, int32_t* beams) {
  using U32 = Vec<uint32_t>;
  constexpr int kTile = 32;  // vectors that go back in time together
  const int width = static_cast<int>(search.width), entries = kNarrowWidth / width;
  I32 lane = {}, first_lane = {}, bad = {};
  for (int i = 0; i < kNarrowWidth; ++i) lane[i] = i, first_lane[i] = i / width * width;

  for (; begin < end; begin += kTile * entries) {
    const int span = static_cast<int>(Min<int64_t>(kTile * entries, end - begin)) * width;
    const int stride = entries * width, vectors = (span + stride - 1) / stride;
    I32 positions[kTile], lengths[kTile];
    for (int v = 0; v < vectors; ++v) {
      const int count = Min(stride, span - v * stride) / width;
      positions[v] = lane;
      lengths[v] = Permute(Load(search.lengths + begin + v * entries, count), lane / width);
    }
    for (int64_t t = search.steps - 1; t >= 0; --t) {
      const int32_t step = static_cast<int32_t>(Min<int64_t>(t, INT32_MAX));
      int64_t at = (t * search.batch + begin) * width;
      for (int v = 0; v < vectors; ++v, at += stride) {
        const int count = Min(stride, span - v * stride);
        const I32 live = lengths[v] > step;
        const I32 ids = Permute(Load(search.step_ids + at, count), positions[v]);
        Store(beams + at, live ? ids : I32{} + search.end_token, count);
        if (t == 0) continue;
        const U32 parents =
            BitCast<U32>(Permute(Load(search.parent_ids + at, count), positions[v]));
        bad |= live & (parents >= static_cast<uint32_t>(width));
        positions[v] = live ? BitCast<I32>(parents + BitCast<U32>(first_lane)) : lane;
      }
    }
  }
  for (int i = 0; i < kNarrowWidth; ++i) {
    if (bad[i]) return false;
  }
  return true;
}
#else
constexpr int kNarrowWidth = 0;
inline bool TraceNarrowBeams(const BeamSearch, int64_t, int64_t, int32_t*) { return false; }
#endif

// Makes every step after a beam's first end token an end token.
inline void PadAfterEnd(const BeamSearch search, int64_t begin, int64_t end, int32_t* beams) {
  const I32 end_token = I32{} + search.end_token;
  const auto pad = [=](I32 before, I32 ids) { return before == end_token ? end_token : ids; };
  const int64_t row = search.batch * search.width;
  for (int64_t t = 1; t < search.steps; ++t) {
    int32_t* ids = beams + t * row + begin * search.width;
    Map(pad, (end - begin) * search.width, ids, ids - row, ids);
  }
}

// Fills beams, which is not empty, and returns the rank of the bad parent to report.
inline int64_t GatherTree(const BeamSearch& search, int32_t* beams) {
  // A thread takes a run of columns. Short runs defeat the prefetcher, and lose to one thread.
  const int64_t run = (2048 + search.width - 1) / search.width;
  const int64_t runs = (search.batch + run - 1) / run;
  const bool narrow = search.width <= kNarrowWidth;
  const double nanoseconds = (narrow ? 0.3 : 1.0) * search.steps * search.width * run;
  std::atomic<int64_t> least{kNoBadParent};
  ParallelFor(runs, nanoseconds, [&](int64_t first, int64_t last) {
    const int64_t begin = first * run, end = Min(last * run, search.batch);
    const bool traced = narrow && TraceNarrowBeams(search, begin, end, beams);
    const int64_t bad = traced ? kNoBadParent : TraceBeams(search, begin, end, beams);
    if (bad == kNoBadParent) PadAfterEnd(search, begin, end, beams);
    for (int64_t seen = least; bad < seen && !least.compare_exchange_weak(seen, bad);) {
    }
  });
  return least;
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
