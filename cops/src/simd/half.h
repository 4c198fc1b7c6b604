// The 16-bit floating-point types. They are storage only: arithmetic is done in float.
#pragma once

#include <stdint.h>

#include "base/isa.h"
#include "math/scalar.h"

namespace opbridge {

struct Half {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

inline namespace OPBRIDGE_TARGET {

// These two convert one value or a vector of them, with the half in the low bits of a U. Neither
// depends on flush-to-zero, since no float on the way is subnormal.
template <class F, class U>
inline F FloatFromHalfBits(U half) {
  const U magnitude = (half & 0x7fffu) << 13;
  const U normal = magnitude + (112u << 23);
  const U subnormal = BitCast<U>(BitCast<F>(normal + (1u << 23)) - 0x1p-14f);
  const U finite = magnitude < (1u << 23) ? subnormal : normal;
  const U bits = magnitude >= (31u << 23) ? normal + (112u << 23) : finite;
  return BitCast<F>(bits | (half & 0x8000u) << 16);
}

template <class U, class F>
inline U HalfBitsFromFloat(F value) {
  const U bits = BitCast<U>(value), magnitude = bits & 0x7fffffffu;
  // Adding 0.5 leaves the multiple of 2^-24, rounded to even, in the low bits.
  const U subnormal = BitCast<U>(BitCast<F>(magnitude) + 0.5f) - (126u << 23);
  const U normal = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
  const U special = magnitude > 0x7f800000u ? U{} + 0x7e00u : U{} + 0x7c00u;
  const U finite = magnitude < (113u << 23) ? subnormal : normal;
  return (magnitude >= (143u << 23) ? special : finite) | (bits >> 16 & 0x8000u);
}

// A stored value as the type that it is computed in.
inline float Widen(Half value) { return FloatFromHalfBits<float>(uint32_t{value.bits}); }
inline float Widen(BFloat16 value) { return BitCast<float>(uint32_t{value.bits} << 16); }
template <class T>
inline T Widen(T value) {
  return value;
}

// The type that a T is computed in.
template <class T>
using Wide = decltype(Widen(T{}));

// A computed value as the type T that it is stored in, rounded to nearest.
template <class T>
inline T Narrow(Wide<T> value) {
  return value;
}
template <>
inline Half Narrow<Half>(float value) {
  return {static_cast<uint16_t>(HalfBitsFromFloat<uint32_t>(value))};
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
