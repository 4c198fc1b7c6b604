// The primitives that the maths is written in. V is float or double, on the CPU or the GPU, or one
// of the vectors of simd/vector.h, which overloads some of these.
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/isa.h"

#if defined(__CUDACC__)
#define OPBRIDGE_INLINE __host__ __device__ __forceinline__
#else
#define OPBRIDGE_INLINE inline __attribute__((always_inline))
#endif

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

template <class V>
struct Traits;
template <>
struct Traits<float> {
  using Scalar = float;
  using Bits = uint32_t;
};
template <>
struct Traits<double> {
  using Scalar = double;
  using Bits = uint64_t;
};

// The type of one of V's lanes.
template <class V>
using Scalar = typename Traits<V>::Scalar;

template <class V>
constexpr bool kIsFloat = sizeof(Scalar<V>) == sizeof(float);

template <class To, class From>
OPBRIDGE_INLINE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// The value in every lane.
template <class V, class Number>
OPBRIDGE_INLINE V Splat(Number value) {
  return static_cast<Scalar<V>>(value) - V{};
}

// Min and Max give b if either is NaN, so a bound goes first and NaN passes through.
template <class V>
OPBRIDGE_INLINE V Min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
OPBRIDGE_INLINE V Max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
OPBRIDGE_INLINE V Abs(V x) {
  using Bits = typename Traits<V>::Bits;
  return BitCast<V>(BitCast<Bits>(x) & ~BitCast<Bits>(Splat<V>(-0.0)));
}

// a * b + c, with one rounding where the hardware can. The compiler itself never fuses, so a
// result is the same in a loop's body and in its tail.
template <class V>
OPBRIDGE_INLINE V MulAdd(V a, V b, V c) {
  return a * b + c;
}
#if defined(__FMA__) || defined(__aarch64__) || defined(__CUDA_ARCH__)
OPBRIDGE_INLINE float MulAdd(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
OPBRIDGE_INLINE double MulAdd(double a, double b, double c) { return __builtin_fma(a, b, c); }
#endif

// A number as a whole part, in whatever form Scale takes, and a fraction in [-1/2, 1/2].
template <class V>
struct Split {
  V whole, fraction;
};

template <class V>
OPBRIDGE_INLINE Split<V> SplitExponent(V t) {
  // At these bounds the exponent field is all zeros or all ones, so Scale gives 0 or infinity.
  constexpr double bias = kIsFloat<V> ? 127 : 1023;
  t = Min(Splat<V>(bias + 1), Max(Splat<V>(-bias), t));
  // Adding this rounds t to an integer, and leaves it, biased, in the low bits.
  const V shifter = Splat<V>((kIsFloat<V> ? 0x1.8p23 : 0x1.8p52) + bias);
  const V whole = t + shifter;
  return {whole, t - (whole - shifter)};
}

// value * 2^whole.
template <class V>
OPBRIDGE_INLINE V Scale(V value, V whole) {
  return value * BitCast<V>(BitCast<typename Traits<V>::Bits>(whole) << (kIsFloat<V> ? 23 : 52));
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
