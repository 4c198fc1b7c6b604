// The bias and activation that end a layer.
#pragma once

#include "math/gelu.h"
#include "math/mish.h"
#include "math/sigmoid.h"
#include "math/tanh.h"
#include "simd/map.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

enum class LayerActivation {
  kNone,
  kRelu,
  kRelu6,
  kGelu,
  kGeluTanh,
  kMish,
  kSwish,
  kHardSwish,
  kSigmoid,
  kTanh,
};

// Calls use(function) with the activation as a function of vectors. use is compiled once for each
// activation, so keep it small.
template <class Use>
OPBRIDGE_INLINE void WithActivation(LayerActivation activation, Use use) {
  switch (activation) {
    case LayerActivation::kNone:
      return use([](F32 x) { return x; });
    case LayerActivation::kRelu:
      return use([](F32 x) { return Max(F32{}, x); });
    case LayerActivation::kRelu6:
      return use(Relu6());
    case LayerActivation::kGelu:
      return use(GeluExact());
    case LayerActivation::kGeluTanh:
      return use(GeluTanh());
    case LayerActivation::kMish:
      return use(Mish());
    case LayerActivation::kSwish:
      return use(Swish());
    case LayerActivation::kHardSwish:
      return use(HardSwish());
    case LayerActivation::kSigmoid:
      return use(Sigmoid());
    case LayerActivation::kTanh:
      return use(SignedTanh());
  }
}

// out[i] = activation(x[i] + bias[i]) for i < count. out may be x.
inline void Activate(LayerActivation activation, int64_t count, float* out, const float* x,
                     const float* bias) {
  WithActivation(activation, [&](auto function) {
    Map([=](F32 a, F32 b) { return function(a + b); }, count, out, x, bias);
  });
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
