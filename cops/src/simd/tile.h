// The inner loop of a product of two computed matrices, in any layout: a tile of the result that
// stays in registers. A product by weights is in simd/matrix.h.
#pragma once

#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// How many vectors a tile may have. The other registers hold a row of one factor, an element of the
// other and, where it is not fused with the addition, a product.
#if defined(OPBRIDGE_AVX512) || defined(__aarch64__)
constexpr int kTileRegisters = 24;
#elif defined(OPBRIDGE_AVX2)
constexpr int kTileRegisters = 12;
#else
constexpr int kTileRegisters = 8;
#endif

// A long sum is cut into runs of this many terms, each added up from zero. That keeps a run's
// operands in the cache, and the rounding error small.
constexpr int kRunLength = 192;

// Roughly what one multiplication and addition of a matrix product takes.
constexpr double kProductNanoseconds = 0.3 / kLanes<float>;

// The left factor, which is read in place an element at a time, so it may have any layout.
struct LeftFactor {
  const float* data;
  int64_t rows, row_stride, column_stride;
};

// sums = left * right, or sums += left * right, for `depth` columns of left and its first kRows
// rows. If it has fewer, the last one repeats. right(k, row) gives row k of the right factor, in
// kVectors vectors, and the rows of sums are as wide. Each element is summed in the order of k.
template <int kRows, int kVectors, class Right>
OPBRIDGE_INLINE void MultiplyTile(const LeftFactor& left, Right right, int64_t depth, bool add,
                                  float* sums) {
  static_assert(kRows * kVectors <= kTileRegisters);
  const float* rows[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    rows[r] = left.data + Min<int64_t>(r, left.rows - 1) * left.row_stride;
  }
  F32 tile[kRows][kVectors] = {};
#pragma GCC unroll 2
  for (int64_t k = 0, column = 0; k < depth; ++k, column += left.column_stride) {
    F32 row[kVectors];
    right(k, row);
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const F32 factor = Splat<F32>(rows[r][column]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) tile[r][v] = MulAdd(factor, row[v], tile[r][v]);
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* to = sums + (r * kVectors + v) * kLanes<float>;
      Store(to, add ? Load(to) + tile[r][v] : tile[r][v]);
    }
  }
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
