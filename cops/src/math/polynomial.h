// Polynomials, on scalars or vectors.
#pragma once

#include "math/scalar.h"
#if !defined(__CUDACC__)
#include "simd/vector.h"  // its overloads must be declared before the templates that call them
#endif

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// c0 + x * (c1 + x * (...)).
template <class V, class... Rest>
OPBRIDGE_INLINE V Polynomial(V x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat<V>(c0);
  } else {
    return MulAdd(Polynomial(x, rest...), x, Splat<V>(c0));
  }
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
