// Adds a residual to a layer's result. Their shapes may differ, as long as they broadcast.
#pragma once

#include "base/broadcast.h"
#include "tf/layer.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// What follows a layer's bias: activation(sum + residual) if residual_first, and otherwise
// activation(sum) + residual.
struct Ending {
  LayerActivation activation;
  bool residual_first;
  const float* residual;  // of the result's shape, or null
};

// Computes output 0 for a layer whose result, before the residual, has `shape`. The residual is the
// input at `index`. compute(y, ending) must write that result, which is not empty. y may share the
// residual's buffer, so compute must read each element of the residual before it writes that of y.
template <class Compute>
void ComputeWithResidual(Context& context, const Shape& shape, int index,
                         LayerActivation activation, bool residual_first, const Compute& compute) {
  const auto residual = context.Input<float>(index);
  if (!context.ok()) return;
  const bool absent = residual.rank() == 0 && residual[0] == 0;
  if (absent || residual.shape == shape) {
    const auto y = context.Output<float>(0, shape, {index});
    if (!context.ok() || y.size() == 0) return;
    return compute(y.data, Ending{activation, residual_first, absent ? nullptr : residual.data});
  }

  Shape both;
  if (!Broadcast(shape, residual.shape, &both)) {
    return context.InvalidArgument("residual must broadcast against {}, but has shape {}", shape,
                                   residual.shape);
  }
  const auto y = context.Output<float>(0, both);
  if (!context.ok() || y.size() == 0) return;
  float* own = context.Scratch<float>(shape);
  if (!context.ok()) return;
  compute(own, Ending{residual_first ? LayerActivation::kNone : activation, false, nullptr});
  if (!context.ok()) return;

  // Along the last axis, the result and the residual are each either contiguous or broadcast.
  constexpr int64_t kRun = 256;
  const int64_t width = both[-1], runs = CeilDiv(width, kRun);
  const Parallel loop(y.size() / width * runs, 50.0 + Min(width, kRun), context.step());
  loop.Run([&](int64_t begin, int64_t end, int) {
    float repeated[2][kRun];
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % runs * kRun, count = Min(kRun, width - column);
      const int64_t at = i / runs * width + column;
      const auto run = [&](const float* data, const Shape& source, float* room) -> const float* {
        data += BroadcastSource(both, source, at);
        if (source.rank() > 0 && source[-1] == width) return data;
        for (int64_t c = 0; c < count; ++c) room[c] = *data;
        return room;
      };
      Activate(residual_first ? activation : LayerActivation::kNone, count, &y[at],
               run(own, shape, repeated[0]), run(residual.data, residual.shape, repeated[1]));
    }
  });
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
