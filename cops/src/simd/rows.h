// Sums and products of rows: runs of `width` adjacent elements, such as a pixel's channels.
#pragma once

#include "base/parallel.h"
#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Roughly what it takes to read a row and do a little with it.
template <class T>
double RowNanoseconds(int64_t width) {
  return 1 + 0.5 * static_cast<double>(width) / kLanes<T>;
}

// Calls step(c) for each whole vector of a row, then step(c, count) for the rest.
template <class T, class Step>
OPBRIDGE_INLINE void ForEachVector(int64_t width, Step step) {
  int64_t c = 0;
  for (; c + kLanes<T> <= width; c += kLanes<T>) step(c);
  if (c < width) step(c, width - c);
}

// Unlike memcpy, it is inlined, which is faster for a short row.
OPBRIDGE_INLINE void CopyRow(float* to, const float* from, int64_t width) {
  ForEachVector<float>(
      width, [&](int64_t c, auto... count) { Store(to + c, Load(from + c, count...), count...); });
}

// The sum of a vector's lanes.
template <class S, int kBytes = kVectorBytes>
OPBRIDGE_INLINE S SumLanes(typename VectorOf<S, kBytes>::type v) {
  if constexpr (kBytes == 2 * sizeof(S)) {
    return v[0] + v[1];
  } else {
    struct Halves {
      typename VectorOf<S, kBytes / 2>::type low, high;
    };
    const auto halves = BitCast<Halves>(v);
    return SumLanes<S, kBytes / 2>(halves.low + halves.high);
  }
}

template <class T>
OPBRIDGE_INLINE Wide<T> Dot(const T* a, const T* b, int64_t width) {
  Vec<T> sum{};
  ForEachVector<T>(width, [&](int64_t i, auto... count) {
    sum = MulAdd(Load(a + i, count...), Load(b + i, count...), sum);
  });
  return SumLanes<Wide<T>>(sum);
}

template <class T>
struct WeightedRow {
  const T* row;
  Wide<T> weight;
};

// out = scale * the sum of term(0), ..., term(count - 1), each a WeightedRow<T>, in that order.
template <class T, class Term>
OPBRIDGE_INLINE void SumRows(T* out, int64_t width, Wide<T> scale, int64_t count, Term term) {
  using V = Vec<T>;
  constexpr int lanes = kLanes<T>, block = 4;
  int64_t i = 0;
  for (; i + block * lanes <= width; i += block * lanes) {
    V sums[block] = {};
    for (int64_t t = 0; t < count; ++t) {
      const auto [row, weight] = term(t);
#pragma GCC unroll 4
      for (int v = 0; v < block; ++v) {
        sums[v] = MulAdd(Load(row + i + v * lanes), Splat<V>(weight), sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < block; ++v) Store(out + i + v * lanes, sums[v] * scale);
  }
  const auto sum = [&](auto... partial) {
    V total{};
    for (int64_t t = 0; t < count; ++t) {
      const auto [row, weight] = term(t);
      total = MulAdd(Load(row + i, partial...), Splat<V>(weight), total);
    }
    Store(out + i, total * scale, partial...);
  };
  for (; i + lanes <= width; i += lanes) sum();
  if (i < width) sum(width - i);
}

// Sets all of an array to a value, on several threads.
template <class T>
void Fill(T* out, int64_t count, Wide<T> value) {
  const T stored = Narrow<T>(value);
  ParallelFor(count, 0.02 * sizeof(T), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) out[i] = stored;
  });
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
