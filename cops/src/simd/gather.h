// Loads for which each lane has an index of its own. AVX2's instruction for this is no faster than
// plain loads on AMD's processors, and much slower on some of Intel's.
#pragma once

#include "simd/vector.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// A vector's indices, stored in memory: loading each is faster than extracting it from a register.
struct Indices {
  uint32_t of[kLanes<int32_t>];

  OPBRIDGE_INLINE explicit Indices(I32 indices) {
    memcpy(of, &indices, sizeof of);
    asm("" : "+m"(of));
  }
};

OPBRIDGE_INLINE I32 Gather(const int32_t* from, I32 indices) {
#if defined(OPBRIDGE_AVX512)
  return BitCast<I32>(_mm512_i32gather_epi32(BitCast<__m512i>(indices), from, sizeof *from));
#else
  const Indices at(indices);
  I32 v{};
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<int32_t>; ++i) v[i] = from[at.of[i]];
  return v;
#endif
}

// Gathers records of four words, into a vector for each of their fields.
OPBRIDGE_INLINE void GatherRecords(const int32_t* from, I32 indices, I32 (&fields)[4]) {
#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
  const Indices at(indices);
  const auto record = [&](int lane) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + at.of[lane]);
  };
  const auto every_fourth = [&](int lane) {
    const __m256i low = _mm256_set_m128i(record(lane + 4), record(lane));
#if defined(OPBRIDGE_AVX512)
    const __m256i high = _mm256_set_m128i(record(lane + 12), record(lane + 8));
    return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#else
    return low;
#endif
  };
  const auto a = every_fourth(0), b = every_fourth(1), c = every_fourth(2), d = every_fourth(3);
  const auto ab01 = OPBRIDGE_X86(unpacklo_epi32)(a, b), ab23 = OPBRIDGE_X86(unpackhi_epi32)(a, b);
  const auto cd01 = OPBRIDGE_X86(unpacklo_epi32)(c, d), cd23 = OPBRIDGE_X86(unpackhi_epi32)(c, d);
  fields[0] = BitCast<I32>(OPBRIDGE_X86(unpacklo_epi64)(ab01, cd01));
  fields[1] = BitCast<I32>(OPBRIDGE_X86(unpackhi_epi64)(ab01, cd01));
  fields[2] = BitCast<I32>(OPBRIDGE_X86(unpacklo_epi64)(ab23, cd23));
  fields[3] = BitCast<I32>(OPBRIDGE_X86(unpackhi_epi64)(ab23, cd23));
#else
  for (int field = 0; field < 4; ++field) fields[field] = Gather(from + field, indices * 4);
#endif
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
