// An activation in two steps: a clamp, which is cheap enough to apply in any loop, and the rest.
#pragma once

#include "simd/activate.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

class Clamp {
 public:
  explicit Clamp(LayerActivation activation) {
    const bool six = activation == LayerActivation::kRelu6;
    const bool rectifies = six || activation == LayerActivation::kRelu;
    low_ = Splat<F32>(rectifies ? 0 : -__builtin_inff());
    high_ = Splat<F32>(six ? 6 : __builtin_inff());
    rest_ = rectifies ? LayerActivation::kNone : activation;
  }

  OPBRIDGE_INLINE F32 operator()(F32 x) const { return Min(high_, Max(low_, x)); }

  // Applies the rest of the activation, in place, to values that have been clamped.
  void Finish(float* values, int64_t count) const {
    if (rest_ == LayerActivation::kNone) return;
    WithActivation(rest_, [&](auto function) { Map(function, count, values, values); });
  }

 private:
  F32 low_, high_;
  LayerActivation rest_;
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
