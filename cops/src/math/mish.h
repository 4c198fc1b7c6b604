// Mish and its derivative, for the CPU and the GPU. cops/ACCURACY.md gives the measured errors.
//
// With e = e^x and n = e (e + 2), tanh(softplus(x)) is n / (n + 2): one exponential, one division.
#pragma once

#include "math/exp.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Below the floor e is 0, even in double. Above the ceiling n + 2 equals n, so the ratio is
// exactly 1, while (n + 2)^2 is still finite.
constexpr double kMishFloor = -800;
template <class V>
constexpr double kMishCeiling = kIsFloat<V> ? 20 : 40;

struct Mish {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    x = Max(Splat<V>(kMishFloor), x);
    const V e = Exp(Min(Splat<V>(kMishCeiling<V>), x));
    const V n = MulAdd(e, e, e + e);
    return x * (n / (n + Splat<V>(2)));
  }
};

// The derivative is (n d + 4 x e (e + 1)) / d^2, with d = n + 2.
struct MishGrad {
  template <class V>
  OPBRIDGE_INLINE V operator()(V gradient, V x) const {
    x = Min(Splat<V>(kMishCeiling<V>), Max(Splat<V>(kMishFloor), x));
    const V e = Exp(x);
    const V n = MulAdd(e, e, e + e), d = n + Splat<V>(2);
    return gradient * (MulAdd(x * Splat<V>(4), MulAdd(e, e, e), n * d) / (d * d));
  }
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
