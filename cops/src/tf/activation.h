// The body of an elementwise kernel, and of its gradient's. The function takes and gives vectors.
#pragma once

#include "base/op_errors.h"
#include "simd/map.h"
#include "tf/kernel.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Roughly what one vector of an activation takes. One without an exponential takes no less, at the
// sizes worth sharing: the time then goes to memory.
constexpr double kActivationNanoseconds = 3;

// activations = function(features)
template <class T, class Function>
void ComputeActivation(Context& context, Function function) {
  const auto features = context.Input<T>(0);
  const auto out = context.Output<T>(0, features.shape, {0});
  if (!context.ok()) return;
  ParallelMap(function, kActivationNanoseconds, out.size(), out.data, features.data);
}

// backprops = function(gradients, features)
template <class T, class Function>
void ComputeActivationGrad(Context& context, Function function) {
  const auto gradients = context.Input<T>(0), features = context.Input<T>(1);
  if (!CheckGradShapes(context, gradients.shape, features.shape)) return;
  const auto out = context.Output<T>(0, features.shape, {0, 1});
  if (!context.ok()) return;
  ParallelMap(function, kActivationNanoseconds, out.size(), out.data, gradients.data,
              features.data);
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
