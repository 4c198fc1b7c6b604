// Applies a function of vectors to arrays.
#pragma once

#include "base/parallel.h"
#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// out[i] = function(in[i]...) for i < count. The tail runs the same code on a padded vector, so a
// result does not depend on its position. out may be one of the inputs.
template <class Function, class T, class... In>
void Map(Function function, int64_t count, T* out, const In*... in) {
  constexpr int lanes = kLanes<T>;
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) Store(out + i, function(Load(in + i)...));
  if (i < count) Store(out + i, function(Load(in + i, count - i)...), count - i);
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
