// Vectors of the widest registers that the instruction set has. They are the compiler's own vector
// types, so arithmetic, comparisons, `mask ? a : b` and v[i] work on them, mixed with scalars too.
#pragma once

#include <stdint.h>

#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
// GCC 12 warns of the values that its own header leaves undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

#include "base/isa.h"
#include "math/scalar.h"
#include "simd/half.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

#if defined(OPBRIDGE_AVX512)
constexpr int kVectorBytes = 64;
#define OPBRIDGE_X86(name) _mm512_##name
#elif defined(OPBRIDGE_AVX2)
constexpr int kVectorBytes = 32;
#define OPBRIDGE_X86(name) _mm256_##name
#elif defined(__x86_64__)
constexpr int kVectorBytes = 16;
#define OPBRIDGE_X86(name) _mm_##name
#else
constexpr int kVectorBytes = 16;
#endif

template <class T, int kBytes = kVectorBytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(kBytes)));
};

// The vector that elements of type T are computed in, and how many it holds.
template <class T>
using Vec = typename VectorOf<Wide<T>>::type;
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(Wide<T>);

using F32 = Vec<float>;
using F64 = Vec<double>;
using I32 = Vec<int32_t>;

template <>
struct Traits<F32> {
  using Scalar = float;
  using Bits = Vec<uint32_t>;
};
template <>
struct Traits<F64> {
  using Scalar = double;
  using Bits = Vec<uint64_t>;
};

// Min, Max and MulAdd are as in math/scalar.h.
#if defined(__x86_64__)
OPBRIDGE_INLINE F32 Min(F32 a, F32 b) { return OPBRIDGE_X86(min_ps)(a, b); }
OPBRIDGE_INLINE F64 Min(F64 a, F64 b) { return OPBRIDGE_X86(min_pd)(a, b); }
OPBRIDGE_INLINE F32 Max(F32 a, F32 b) { return OPBRIDGE_X86(max_ps)(a, b); }
OPBRIDGE_INLINE F64 Max(F64 a, F64 b) { return OPBRIDGE_X86(max_pd)(a, b); }
#endif
#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
OPBRIDGE_INLINE F32 MulAdd(F32 a, F32 b, F32 c) { return OPBRIDGE_X86(fmadd_ps)(a, b, c); }
OPBRIDGE_INLINE F64 MulAdd(F64 a, F64 b, F64 c) { return OPBRIDGE_X86(fmadd_pd)(a, b, c); }
#elif defined(__aarch64__)
OPBRIDGE_INLINE F32 MulAdd(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
OPBRIDGE_INLINE F64 MulAdd(F64 a, F64 b, F64 c) { return vfmaq_f64(c, a, b); }
#endif

// Says whether a comparison of vectors holds in any lane.
template <class Mask>
OPBRIDGE_INLINE bool Any(Mask mask) {
#if defined(OPBRIDGE_AVX512)
  return _mm512_movepi32_mask(BitCast<__m512i>(mask)) != 0;
#elif defined(__x86_64__)
  return OPBRIDGE_X86(movemask_ps)(BitCast<F32>(mask)) != 0;
#else
  return vmaxvq_u32(BitCast<uint32x4_t>(mask)) != 0;
#endif
}

// A comparison of vectors of 32-bit elements, as one bit for each lane.
OPBRIDGE_INLINE uint64_t LaneBits(I32 mask) {
#if defined(OPBRIDGE_AVX512)
  return _mm512_movepi32_mask(BitCast<__m512i>(mask));
#elif defined(__x86_64__)
  return OPBRIDGE_X86(movemask_ps)(BitCast<F32>(mask));
#else
  return vaddvq_u32(BitCast<uint32x4_t>(mask & I32{1, 2, 4, 8}));
#endif
}

// For each lane, the element of the table that its index names, modulo the number of lanes.
// kPermutes says that this is one instruction.
#if defined(OPBRIDGE_AVX512)
constexpr bool kPermutes = true;
OPBRIDGE_INLINE I32 Permute(I32 table, I32 indices) {
  return BitCast<I32>(_mm512_permutexvar_epi32(BitCast<__m512i>(indices), BitCast<__m512i>(table)));
}
#elif defined(OPBRIDGE_AVX2)
constexpr bool kPermutes = true;
OPBRIDGE_INLINE I32 Permute(I32 table, I32 indices) {
  return BitCast<I32>(
      _mm256_permutevar8x32_epi32(BitCast<__m256i>(table), BitCast<__m256i>(indices)));
}
#else
constexpr bool kPermutes = false;
OPBRIDGE_INLINE I32 Permute(I32 table, I32 indices) {
  indices &= 3;
  return I32{table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
}
#endif

// Correctly rounded.
OPBRIDGE_INLINE float Sqrt(float x) { return __builtin_sqrtf(x); }
OPBRIDGE_INLINE double Sqrt(double x) { return __builtin_sqrt(x); }
#if defined(__x86_64__)
OPBRIDGE_INLINE F32 Sqrt(F32 x) { return OPBRIDGE_X86(sqrt_ps)(x); }
OPBRIDGE_INLINE F64 Sqrt(F64 x) { return OPBRIDGE_X86(sqrt_pd)(x); }
#else
OPBRIDGE_INLINE F32 Sqrt(F32 x) { return vsqrtq_f32(x); }
OPBRIDGE_INLINE F64 Sqrt(F64 x) { return vsqrtq_f64(x); }
#endif

#if defined(OPBRIDGE_AVX512)
// AVX-512 has instructions for the two halves of an exponential; see math/exp.h.
OPBRIDGE_INLINE Split<F32> SplitExponent(F32 t) {
  const F32 fraction = _mm512_reduce_ps(t, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return {t - fraction, fraction};
}
OPBRIDGE_INLINE Split<F64> SplitExponent(F64 t) {
  const F64 fraction = _mm512_reduce_pd(t, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return {t - fraction, fraction};
}
OPBRIDGE_INLINE F32 Scale(F32 value, F32 whole) { return _mm512_scalef_ps(value, whole); }
OPBRIDGE_INLINE F64 Scale(F64 value, F64 whole) { return _mm512_scalef_pd(value, whole); }
#endif

// Loads kLanes<T> elements from any address. Halves arrive as floats.
template <class T>
OPBRIDGE_INLINE Vec<T> Load(const T* from) {
  Vec<T> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
OPBRIDGE_INLINE void Store(T* to, Vec<T> v) {
  __builtin_memcpy(to, &v, sizeof v);
}

using HalfBits = VectorOf<uint16_t, kVectorBytes / 2>::type;

OPBRIDGE_INLINE F32 Load(const Half* from) {
  HalfBits bits;
  __builtin_memcpy(&bits, from, sizeof bits);
#if defined(OPBRIDGE_AVX512)
  return _mm512_cvtph_ps(BitCast<__m256i>(bits));
#elif defined(OPBRIDGE_AVX2)
  return _mm256_cvtph_ps(BitCast<__m128i>(bits));
#elif defined(__aarch64__)
  return vcvt_f32_f16(BitCast<float16x4_t>(bits));
#else
  return FloatFromHalfBits<F32>(__builtin_convertvector(bits, Vec<uint32_t>));
#endif
}

OPBRIDGE_INLINE void Store(Half* to, F32 v) {
#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
  const auto bits = OPBRIDGE_X86(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
  const auto bits = vcvt_f16_f32(v);
#else
  const auto bits = __builtin_convertvector(HalfBitsFromFloat<Vec<uint32_t>>(v), HalfBits);
#endif
  __builtin_memcpy(to, &bits, sizeof bits);
}

#if defined(OPBRIDGE_AVX512)
OPBRIDGE_INLINE __mmask64 FirstBytes(uint64_t bytes) {
  return bytes < 64 ? (uint64_t{1} << bytes) - 1 : ~uint64_t{0};
}
#elif defined(OPBRIDGE_AVX2)
OPBRIDGE_INLINE __m256i FirstWords(int64_t bytes) {
  return BitCast<__m256i>(I32{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int32_t>(bytes));
}
#endif

// Loads count <= kLanes<T> elements, and zeros after them. It reads nothing past them.
template <class T>
OPBRIDGE_INLINE Vec<T> Load(const T* from, int64_t count) {
  T padded[kVectorBytes / sizeof(T)] = {};
#if defined(OPBRIDGE_AVX512)
  _mm512_storeu_si512(padded, _mm512_maskz_loadu_epi8(FirstBytes(count * sizeof(T)), from));
#else
  if (count == kLanes<T>) return Load(from);
#if defined(OPBRIDGE_AVX2)
  if constexpr (sizeof(T) >= 4) {
    const __m256i mask = FirstWords(count * sizeof(T));
    return BitCast<Vec<T>>(_mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask));
  }
#else
  if constexpr (sizeof(T) >= 4) {
    Vec<T> v{};
#pragma GCC unroll 4
    for (int i = 0; i < kLanes<T> - 1; ++i) v[i] = i < count ? from[i] : 0;
    return v;
  }
#endif
  __builtin_memcpy(padded, from, count * sizeof(T));
#endif
  return Load(padded);
}

// Stores the first count <= kLanes<T> elements.
template <class T>
OPBRIDGE_INLINE void Store(T* to, Vec<T> v, int64_t count) {
  T padded[kVectorBytes / sizeof(T)] = {};
  Store(padded, v);
#if defined(OPBRIDGE_AVX512)
  _mm512_mask_storeu_epi8(to, FirstBytes(count * sizeof(T)), _mm512_loadu_si512(padded));
#else
  if (count == kLanes<T>) return Store(to, v);
#if defined(OPBRIDGE_AVX2)
  if constexpr (sizeof(T) >= 4) {
    const __m256i mask = FirstWords(count * sizeof(T));
    return _mm256_maskstore_epi32(reinterpret_cast<int*>(to), mask, BitCast<__m256i>(v));
  }
#else
  if constexpr (sizeof(T) >= 4) {
#pragma GCC unroll 4
    for (int i = 0; i < kLanes<T> - 1; ++i) {
      if (i < count) to[i] = v[i];
    }
    return;
  }
#endif
  __builtin_memcpy(to, padded, count * sizeof(T));
#endif
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
