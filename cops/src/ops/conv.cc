// A convolution is a matrix product with a row for each pixel of the result, which holds what lies
// under the window. Each thread gathers those rows for one band at a time.
#include "base/huge_pages.h"
#include "ops/winograd.h"
#include "simd/matrix.h"
#include "tf/residual.h"
#include "tf/window.h"

namespace opbridge {
namespace {

// Weights of shape [groups, panels, height, width, depth, kPanelWidth].
struct Filters {
  const float* data;
  int64_t groups, channels;  // the result's, in all groups together
  int64_t depth;             // the channels of x in one group
  int64_t terms;             // height * width * depth

  int64_t group_channels() const { return channels / groups; }
  int64_t panels() const { return Panels(group_channels()); }

  // Where the first term of a channel is. The others follow, kPanelWidth apart.
  int64_t Offset(int64_t channel) const {
    const int64_t group = channel / group_channels(), column = channel % group_channels();
    return (group * panels() + column / kPanelWidth) * terms * kPanelWidth + column % kPanelWidth;
  }
};

// As for Conv2D, the channels of x decide how many groups there are. If the weights were packed for
// another number, this packs them again.
Filters Regrouped(Context& context, const Filters& from, int64_t groups) {
  if (groups == from.groups) return from;
  Filters to = from;
  to.groups = groups;
  const Shape shape{groups, to.panels(), to.terms, kPanelWidth};
  float* data = context.Scratch<float>(shape);
  if (!context.ok()) return to;
  memset(data, 0, shape.size() * sizeof(float));
  for (int64_t channel = 0; channel < to.channels; ++channel) {
    const int64_t source = from.Offset(channel), target = to.Offset(channel);
    for (int64_t k = 0; k < to.terms * kPanelWidth; k += kPanelWidth)
      data[target + k] = from.data[source + k];
  }
  to.data = data;
  return to;
}

// Copies what lies under the window, in one group's channels, to a row for each pixel.
class Patches {
 public:
  Patches(const float* x, const Window& window, const Filters& filters)
      : x_(x),
        rows_(window.rows),
        columns_(window.columns),
        depth_(filters.depth),
        pixel_step_(filters.groups * depth_),
        size_(window.batch * rows_.input * columns_.input * pixel_step_),
        // A row has room for one extra vector, which copies may spill into. An odd number of cache
        // lines keeps a tile's rows in different cache sets.
        stride_(((Panels(filters.terms) + 1) | 1) * kPanelWidth) {}

  int64_t stride() const { return stride_; }

  void Gather(const Block& block, float* to) const {
    for (int64_t done = 0; done < block.rows;) {
      const int64_t column = (block.row + done) % columns_.output,
                    line = (block.row + done) / columns_.output;
      const int64_t count = Min(columns_.output - column, block.rows - done);
      GatherLine(line / rows_.output, line % rows_.output, column, count, block.product,
                 to + done * stride_);
      done += count;
    }
  }

 private:
  // Gathers the patches for some pixels of one row of the result. A copy writes whole vectors, and
  // so spills past its end. The taps go in order, so each overwrites the previous one's spill.
  void GatherLine(int64_t image, int64_t row, int64_t column, int64_t count, int64_t group,
                  float* to) const {
    int64_t begin = 0, end = count;  // the pixels whose windows need no padding at the sides
    while (begin < end && columns_.Start(column + begin) < 0) ++begin;
    while (begin < end && columns_.Start(column + end - 1) + columns_.extent() > columns_.input)
      --end;
    const int64_t step = columns_.stride * pixel_step_, tap_step = columns_.dilation * pixel_step_;
    const int64_t together = tap_step == depth_ ? columns_.taps : 1;

    for (int64_t i = 0; i < rows_.taps; ++i, to += columns_.taps * depth_) {
      const int64_t source = rows_.Start(row) + i * rows_.dilation;
      if (source < 0 || source >= rows_.input) {
        for (int64_t p = 0; p < count; ++p) Clear(to + p * stride_, columns_.taps * depth_);
        continue;
      }
      const int64_t start =
          ((image * rows_.input + source) * columns_.input + columns_.Start(column)) * pixel_step_ +
          group * depth_;
      for (int64_t j = 0; j < columns_.taps && begin < end; j += together) {
        Copy(to + begin * stride_ + j * depth_, start + begin * step + j * tap_step,
             together * depth_, end - begin, step);
      }
      for (int64_t p = begin > 0 ? 0 : end; p < count; p = p + 1 == begin ? end : p + 1) {
        for (int64_t j = 0; j < columns_.taps; ++j) {
          const int64_t at = columns_.Start(column + p) + j * columns_.dilation;
          float* tap = to + p * stride_ + j * depth_;
          if (at < 0 || at >= columns_.input) {
            Clear(tap, depth_);
          } else {
            Copy(tap, start + p * step + j * tap_step, depth_, 1, 0);
          }
        }
      }
    }
  }

  OPBRIDGE_INLINE static void Clear(float* to, int64_t width) {
    for (int64_t c = 0; c < width; c += kLanes<float>) Store(to + c, F32{});
  }

  // Copies a number of runs of x, a step apart, to as many rows.
  OPBRIDGE_INLINE void Copy(float* to, int64_t from, int64_t width, int64_t runs,
                            int64_t step) const {
    const float* x = x_;
    const int64_t stride = stride_, last_safe = size_ - width - kLanes<float>;
    for (; runs > 0 && from <= last_safe; --runs, to += stride, from += step) {
      for (int64_t c = 0; c < width; c += kLanes<float>) Store(to + c, Load(x + from + c));
    }
    for (; runs > 0; --runs, to += stride, from += step)
      memcpy(to, x + from, width * sizeof(float));
  }

  const float* x_;
  WindowAxis rows_, columns_;
  int64_t depth_, pixel_step_, size_, stride_;
};

// Says whether each pixel of the result reads just its own pixel of x.
bool IsPointwise(const WindowAxis& axis) {
  return axis.taps == 1 && axis.before == 0 && axis.output == axis.input &&
         (axis.stride == 1 || axis.input == 1);
}

// `layer` is the first group's product, but its x is the images.
void MultiplyPixels(Context& context, const Window& window, const Filters& filters,
                    const Product& layer) {
  const Blocks blocks(filters.groups, layer.rows, layer.depth, layer.columns, context.step());
  const bool in_place = IsPointwise(window.rows) && IsPointwise(window.columns);
  const Patches patches(layer.x, window, filters);
  const int64_t size = blocks.most_rows() * patches.stride();
  float* gathered = in_place ? nullptr : context.Scratch<float>({blocks.threads(), size});
  Block* held = in_place ? nullptr : context.Scratch<Block>({blocks.threads()});
  if (!context.ok()) return;
  for (int thread = 0; held && thread < blocks.threads(); ++thread) held[thread].product = -1;

  blocks.Run([&](const Block& block, int thread) {
    const int64_t group = block.product, channel = group * layer.columns;
    Product whole = layer;
    whole.x = in_place ? layer.x + group * layer.depth : nullptr;
    whole.weights += filters.Offset(channel);
    whole.y += channel;
    if (!whole.scalar_bias) whole.bias += channel;
    if (whole.addend) whole.addend += channel;
    if (whole.residual) whole.residual += channel;
    Product part = block.Of(whole);
    if (!in_place) {
      if (held[thread].product != group || held[thread].row != block.row) {
        patches.Gather(block, gathered + thread * size);
        held[thread] = block;
      }
      part.x = gathered + thread * size;
      part.x_stride = patches.stride();
    }
    Multiply(part);
  });
}

void Convolve(Context& context, const float* x, const Window& window, const Filters& filters,
              const Tensor<const float>& bias, const Ending& ending, float* y) {
  const int64_t pixels = window.batch * window.rows.output * window.columns.output;
  const bool by_points =
      filters.groups == 1 && Winograd::Repays(window, filters.depth, filters.channels);
  const bool adds_first = ending.residual_first || ending.activation == LayerActivation::kNone;
  const float* residual = ending.residual;
  if (residual == y && (by_points || !adds_first)) {  // y is written before the residual is read
    float* copy = context.Scratch<float>({pixels, filters.channels});
    if (!context.ok()) return;
    residual = static_cast<float*>(memcpy(copy, y, pixels * filters.channels * sizeof(float)));
  }
  Product layer{pixels,
                filters.terms,
                filters.group_channels(),
                x,
                filters.groups * filters.depth,
                filters.data,
                y,
                filters.channels,
                bias.data,
                bias.rank() == 0,
                ending.activation};
  (adds_first ? layer.addend : layer.residual) = residual;
  layer.addend_stride = layer.y_stride;
  if (by_points) {
    const Winograd winograd(window, layer, context.step());
    float* scratch = context.Scratch<float>(winograd.ScratchShape());
    if (!context.ok() || winograd.Compute(scratch)) return;
  }
  MultiplyPixels(context, window, filters, layer);
}

struct Conv {
  WindowAttrs placing;
  int64_t channels;
  LayerActivation activation;
  bool residual_first;
  HugePages pages;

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
        packed[1] != (channels / packed[0] - 1) / kPanelWidth + 1 || packed[5] != kPanelWidth) {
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
    pages.Gather(weights.data, weights.size() * sizeof(float));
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
