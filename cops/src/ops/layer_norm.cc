#include <float.h>

#include "base/broadcast.h"
#include "simd/rows.h"
#include "tf/layer.h"

namespace opbridge {
namespace {

// A row of values, or one value for the whole row.
struct Row {
  const float* data;
  bool scalar;

  template <class... Count>
  OPBRIDGE_INLINE F32 At(int64_t c, Count... count) const {
    return scalar ? Splat<F32>(*data) : Load(data + c, count...);
  }
};

// The vector, with zeros after `count` lanes if that is given.
OPBRIDGE_INLINE F32 FirstLanes(F32 v) { return v; }
OPBRIDGE_INLINE F32 FirstLanes(F32 v, int64_t count) {
  float lanes[kLanes<float>];
  Store(lanes, v);
  return Load(lanes, count);
}

struct Normalizer {
  Row bias, gain, offset;
  int64_t width;
  float epsilon;
  bool centre;

  // y may be x or the residual.
  void operator()(const float* x, Row residual, float* y) const {
    const Normalizer rule = *this;  // a copy, which the stores to y cannot alias
    F32 sum{};
    ForEachVector<float>(width, [&](int64_t c, auto... count) {
      const F32 s = Load(x + c, count...) + rule.bias.At(c, count...) + residual.At(c, count...);
      Store(y + c, s, count...);
      sum += FirstLanes(s, count...);
    });
    const float rough_mean = centre ? SumLanes<float>(sum) / width : 0;

    // If the mean is far larger than the spread, its rounding error may be too. The deviations from
    // the rough mean are then exact, so their own mean gives that error, to be subtracted as well.
    F32 deviations{}, squares{};
    ForEachVector<float>(width, [&](int64_t c, auto... count) {
      const F32 deviation = FirstLanes(Load(y + c, count...) - rough_mean, count...);
      deviations += deviation;
      squares = MulAdd(deviation, deviation, squares);
    });
    const float error = centre ? SumLanes<float>(deviations) / width : 0;
    const float variance = SumLanes<float>(squares) / width - Min(FLT_MAX, error * error);
    const float scale = 1 / Sqrt(Max(0.0f, variance) + epsilon);

    ForEachVector<float>(width, [&](int64_t c, auto... count) {
      const F32 normal = (Load(y + c, count...) - rough_mean - error) * scale;
      Store(y + c, MulAdd(normal, rule.gain.At(c, count...), rule.offset.At(c, count...)),
            count...);
    });
  }
};

struct LayerNorm {
  float epsilon;
  bool centre;

  explicit LayerNorm(Attrs& attrs)
      : epsilon(attrs.Float("epsilon")), centre(attrs.Bool("centre")) {}

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0), residual = context.Input<float>(2);
    if (x.rank() == 0)
      return context.InvalidArgument("x must have rank 1 or more, but is a scalar");
    const int64_t width = x.shape[-1];
    const auto row = [&](int index, const char* name) {
      const auto input = context.Input<float>(index);
      RequireScalarOr(context, name, input.shape, {width});
      return Row{input.data, input.rank() == 0};
    };
    const Normalizer normalize{row(1, "bias"), row(3, "gain"), row(4, "offset"),
                               width,          epsilon,        centre};
    const bool scalar_residual = residual.rank() == 0;
    Shape shape;
    if (!Broadcast(x.shape, residual.shape, &shape) ||
        (!scalar_residual && residual.shape[-1] != width)) {
      return context.InvalidArgument(
          "residual must be a scalar, or broadcast against x and share its last dimension, but "
          "they have shapes {} and {}",
          residual.shape, x.shape);
    }
    const auto y = context.Output<float>(0, shape, {0, 2});
    if (!context.ok() || y.size() == 0) return;

    const bool whole_x = x.size() == y.size();
    const bool whole_residual = residual.size() == y.size();
    const Parallel loop(y.size() / width, 3 * RowNanoseconds<float>(width), context.step());
    loop.Run([&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin * width; i < end * width; i += width) {
        const int64_t of_x = whole_x ? i : BroadcastSource(shape, x.shape, i);
        const int64_t of_residual = whole_residual ? i : BroadcastSource(shape, residual.shape, i);
        normalize(&x[of_x], {&residual[of_residual], scalar_residual}, &y[i]);
      }
    });
  }
};

OPBRIDGE_KERNEL("Opbridge>LayerNorm", (LayerNorm), Type<float>("T"));

}  // namespace
}  // namespace opbridge
