#include "tf/residual.h"
#include "tf/window.h"

namespace opbridge {
namespace {

constexpr int64_t kPanel = 16;

// Weights of shape [groups, panels, height, width, depth, kPanel].
struct Filters {
  const float* data;
  int64_t groups, channels;  // the result's, in all groups together
  int64_t depth;             // the channels of x in one group
  int64_t terms;             // height * width * depth

  int64_t group_channels() const { return channels / groups; }
  int64_t panels() const { return CeilDiv(group_channels(), kPanel); }

  // Where the first term of a channel is. The others follow, kPanel apart.
  int64_t Offset(int64_t channel) const {
    const int64_t group = channel / group_channels(), column = channel % group_channels();
    return (group * panels() + column / kPanel) * terms * kPanel + column % kPanel;
  }
};

// As for Conv2D, the channels of x decide how many groups there are. If the weights were packed for
// another number, this packs them again.
Filters Regrouped(Context& context, const Filters& from, int64_t groups) {
  if (groups == from.groups) return from;
  Filters to = from;
  to.groups = groups;
  const Shape shape{groups, to.panels(), to.terms, kPanel};
  float* data = context.Scratch<float>(shape);
  if (!context.ok()) return to;
  memset(data, 0, shape.size() * sizeof(float));
  for (int64_t channel = 0; channel < to.channels; ++channel) {
    const int64_t source = from.Offset(channel), target = to.Offset(channel);
    for (int64_t k = 0; k < to.terms * kPanel; k += kPanel) data[target + k] = from.data[source + k];
  }
  to.data = data;
  return to;
}

void Convolve(Context& context, const float* x, const Window& window, const Filters& filters,
              const Tensor<const float>& bias, const Ending& ending, float* y) {
  const WindowAxis &rows = window.rows, &columns = window.columns;
  const Parallel loop(window.batch * rows.output * columns.output,
                      static_cast<double>(filters.terms) * filters.channels, context.step());
  loop.Run([&](int64_t begin, int64_t end, int) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      const int64_t column = pixel % columns.output, row = pixel / columns.output % rows.output;
      const int64_t image = pixel / columns.output / rows.output;
      for (int64_t n = 0; n < filters.channels; ++n) {
        double sum = bias[bias.rank() == 0 ? 0 : n];
        for (int64_t i = rows.FirstTap(row); i < rows.EndTap(row); ++i) {
          for (int64_t j = columns.FirstTap(column); j < columns.EndTap(column); ++j) {
            const int64_t at =
                (image * rows.input + rows.Start(row) + i * rows.dilation) * columns.input +
                columns.Start(column) + j * columns.dilation;
            const float* in =
                x + (at * filters.groups + n / filters.group_channels()) * filters.depth;
            const float* weights =
                filters.data + filters.Offset(n) + (i * columns.taps + j) * filters.depth * kPanel;
            for (int64_t c = 0; c < filters.depth; ++c) sum += double{in[c]} * weights[c * kPanel];
          }
        }
        const int64_t at = pixel * filters.channels + n;
        const float residual = ending.residual ? ending.residual[at] : 0;
        const float first = ending.residual_first ? residual : 0;
        float value = static_cast<float>(sum);
        Activate(ending.activation, 1, &value, &value, &first);
        y[at] = ending.residual_first ? value : value + residual;
      }
    }
  });
}

struct Conv {
  WindowAttrs placing;
  int64_t channels;
  LayerActivation activation;
  bool residual_first;

  explicit Conv(Attrs& attrs)
      : placing(attrs),
        channels(attrs.Int("channels")),
        activation(ReadActivation(attrs)),
        residual_first(attrs.Bool("residual_first")) {}

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0), weights = context.Input<float>(1);
    const auto bias = context.Input<float>(2);
    const Shape& packed = weights.shape;
    if (packed.rank() != 6 || packed.size() == 0 || channels % packed[0] != 0 ||
        packed[1] != (channels / packed[0] - 1) / kPanel + 1 || packed[5] != kPanel) {
      return context.InvalidArgument(
          "weights must be packed for {} channels, as [groups, panels, height, width, depth, 16], "
          "but have shape {}",
          channels, packed);
    }
    const int64_t depth = packed[4];
    if (x.rank() != 4 || x.shape[3] == 0 || x.shape[3] % depth != 0 ||
        channels % (x.shape[3] / depth) != 0) {
      return context.InvalidArgument(
          "x must have shape [batch, height, width, groups * {}], where groups divides {}, but has "
          "{}",
          depth, channels, x.shape);
    }
    RequireScalarOr(context, "bias", bias.shape, {channels});
    const Window window = placing.Place(context, x.shape, packed[2], packed[3]);
    const Filters given{weights.data, packed[0], channels, depth, packed[2] * packed[3] * depth};
    ComputeWithResidual(context, window.Result(channels), 3, activation, residual_first,
                        [&](float* y, const Ending& ending) {
                          const Filters filters = Regrouped(context, given, x.shape[3] / depth);
                          if (!context.ok()) return;
                          Convolve(context, x.data, window, filters, bias, ending, y);
                        });
  }
};

OPBRIDGE_KERNEL("Opbridge>Conv", (Conv), Type<float>("T"));

}  // namespace
}  // namespace opbridge
