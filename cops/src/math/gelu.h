// Gelu and its derivative, for the CPU and the GPU. cops/ACCURACY.md gives the measured errors.
#pragma once

#include "math/exp.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Past this magnitude every exponential below has over- or underflowed, even in double. Clamping
// to it keeps infinity * 0 from turning the limits into NaN.
constexpr double kGeluSaturation = 40;

// With z = 2 sqrt(2/pi) (x + 0.044715 x^3), the tanh form x (1 + tanh(z/2)) / 2 is x / (1 + e^-z),
// which does not cancel for negative x.
template <class V>
OPBRIDGE_INLINE V GeluExpOfMinusZ(V x) {
  return Exp2(x * Polynomial(x * x, -kGeluLinear * kLog2E, -kGeluCubic * kLog2E));
}

struct GeluTanh {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    x = Max(Splat<V>(-kGeluSaturation), x);
    return x / (GeluExpOfMinusZ(x) + Splat<V>(1));
  }
};

// Both derivatives obey f'(a) = 1 - f'(-a), and are computed at -|x|, where nothing overflows.
struct GeluTanhGrad {
  template <class V>
  OPBRIDGE_INLINE V operator()(V gradient, V x) const {
    const V one = Splat<V>(1), a = Min(Splat<V>(kGeluSaturation), Abs(x));
    const V e = GeluExpOfMinusZ(a), sigmoid = one / (e + one);
    const V slope = a * Polynomial(a * a, -kGeluLinear, -3 * kGeluCubic);  // -a z'(a)
    const V left = e * sigmoid * MulAdd(slope, sigmoid, one);
    return gradient * (x < V{} ? left : one - left);
  }
};

// The normal distribution's tail at a >= 0 is Phi(-a) = gauss * ratio.
template <class V>
struct NormalTail {
  V gauss, ratio;

  OPBRIDGE_INLINE explicit NormalTail(V a) : gauss(Exp2(a * a * Splat<V>(-kLog2E / 2))) {
    const V t = Splat<V>(kTailScale) / (a + Splat<V>(kTailScale));
    ratio = t * TailPolynomial(t - Splat<V>(0.5));
  }
};

struct GeluExact {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    const V a = Min(Splat<V>(kGeluSaturation), Abs(x));
    const NormalTail<V> tail(a);
    return MulAdd(-(a * tail.ratio), tail.gauss, Max(V{}, x));
  }
};

struct GeluExactGrad {
  template <class V>
  OPBRIDGE_INLINE V operator()(V gradient, V x) const {
    const V a = Min(Splat<V>(kGeluSaturation), Abs(x));
    const NormalTail<V> tail(a);
    const V left = tail.gauss * MulAdd(a, Splat<V>(-kInverseSqrt2Pi), tail.ratio);
    return gradient * (x < V{} ? left : Splat<V>(1) - left);
  }
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
