// The activations built on a sigmoid, or on its piecewise-linear approximation. As in TensorFlow,
// those that multiply by x give NaN for minus infinity.
#pragma once

#include "math/exp.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

struct Sigmoid {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    return Splat<V>(1) / (Exp2(x * Splat<V>(-kLog2E)) + Splat<V>(1));
  }
};

struct Swish {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    return x / (Exp2(x * Splat<V>(-kLog2E)) + Splat<V>(1));
  }
};

struct Relu6 {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    return Min(Splat<V>(6), Max(V{}, x));
  }
};

struct HardSwish {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    return x * (Relu6()(x + Splat<V>(3)) * Splat<V>(1.0 / 6));
  }
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
