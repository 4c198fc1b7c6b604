// What the kernels of the fused layers share.
#pragma once

#include "simd/activate.h"
#include "tf/kernel.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// TensorFlow has checked that the attr is one of its choices.
inline LayerActivation ReadActivation(Attrs& attrs, const char* attr = "activation") {
  const Keyword name = attrs.String(attr);
  if (name == "relu") return LayerActivation::kRelu;
  if (name == "relu6") return LayerActivation::kRelu6;
  if (name == "gelu") return LayerActivation::kGelu;
  if (name == "gelu_tanh") return LayerActivation::kGeluTanh;
  if (name == "mish") return LayerActivation::kMish;
  if (name == "swish") return LayerActivation::kSwish;
  if (name == "hard_swish") return LayerActivation::kHardSwish;
  if (name == "sigmoid") return LayerActivation::kSigmoid;
  if (name == "tanh") return LayerActivation::kTanh;
  return LayerActivation::kNone;
}

// Checks an input that has a value for each channel, or one for all.
inline void RequireScalarOr(Errors& errors, const char* name, const Shape& shape,
                            const Shape& channels) {
  if (shape.rank() == 0 || shape == channels) return;
  errors.InvalidArgument("{} must be a scalar or have shape {}, but has {}", name, channels, shape);
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
