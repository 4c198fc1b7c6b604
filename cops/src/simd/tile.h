// The sizes and the cost of a matrix product, whose tiles of the result stay in registers.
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

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
