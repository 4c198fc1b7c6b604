// Applies a function of vectors to arrays.
#pragma once

#include "base/parallel.h"
#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// On x86, GCC leaves independent chains of instructions one after the other unless it is asked to
// interleave them, which is worth a fifth. Older versions forget the command line's fp-contract.
#if defined(__clang__)
#define OPBRIDGE_INTERLEAVED __attribute__((flatten))
#else
#define OPBRIDGE_INTERLEAVED \
  __attribute__((flatten, optimize("schedule-insns", "sched-pressure", "fp-contract=off")))
#endif

// Asks for the cache lines of `count` elements.
template <int count, class T>
OPBRIDGE_INLINE void Prefetch(const T* data) {
#pragma GCC unroll 4
  for (int i = 0; i < count; i += 64 / sizeof(T)) __builtin_prefetch(data + i);
}

// out[i] = function(in[i]...) for i < count. The tail runs the same code on a padded vector, so a
// result does not depend on its position. out may be one of the inputs.
template <class Function, class T, class... In>
OPBRIDGE_INTERLEAVED void Map(Function function, int64_t count, T* out, const In*... in) {
  constexpr int lanes = kLanes<T>, ways = 4;
  // The CPU's own prefetcher stops at the end of each page, so we ask for the next one.
  constexpr int ahead = 4096 / sizeof(T);
  int64_t i = 0;
  // One vector's steps form a chain longer than the CPU looks ahead, so several go side by side.
  for (; i + ways * lanes <= count; i += ways * lanes) {
    if (i + ahead + ways * lanes <= count) {
      (Prefetch<ways * lanes>(in + i + ahead), ...);
      Prefetch<ways * lanes>(out + i + ahead);
    }
    Vec<T> results[ways];
#pragma GCC unroll 4
    for (int k = 0; k < ways; ++k) results[k] = function(Load(in + i + k * lanes)...);
#pragma GCC unroll 4
    for (int k = 0; k < ways; ++k) Store(out + i + k * lanes, results[k]);
  }
  for (; i < count; i += lanes) {
    const int64_t part = Min<int64_t>(lanes, count - i);
    Store(out + i, function(Load(in + i, part)...), part);
  }
}

// Map on several threads. `nanoseconds` is roughly what one vector takes.
template <class Function, class T, class... In>
void ParallelMap(Function function, double nanoseconds, int64_t count, T* out, const In*... in) {
  constexpr int block = 256;  // whole vectors, and whole cache lines, so that threads share none
  const int64_t blocks = (count + block - 1) / block;
  ParallelFor(blocks, nanoseconds * (block / kLanes<T>), [&](int64_t first, int64_t last) {
    const int64_t begin = first * block, end = Min(last * block, count);
    Map(function, end - begin, out + begin, (in + begin)...);
  });
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
