// The exponential.
#pragma once

#include "math/constants.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// 2^t, as 2^n times a polynomial in t - n. It overflows to infinity and underflows to 0, perhaps
// half a binade early, and NaN passes through.
template <class V>
OPBRIDGE_INLINE V Exp2(V t) {
  const Split<V> split = SplitExponent(t);
  return Scale(Exp2Polynomial(split.fraction), split.whole);
}
#if defined(__CUDA_ARCH__)
// A GPU has an instruction for 2^t, accurate to 2 ULP. With the polynomial, the float16 kernels
// would be limited by arithmetic and not by memory bandwidth.
OPBRIDGE_INLINE float Exp2(float t) { return exp2f(t); }
#endif

// e^x. The product's rounding adds a relative error of up to |x| ULP, which vanishes in absolute
// terms wherever e^x is small or only its reciprocal matters.
template <class V>
OPBRIDGE_INLINE V Exp(V x) {
  return Exp2(x * Splat<V>(kLog2E));
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
