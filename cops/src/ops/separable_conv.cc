// The op has three steps: expansion, depthwise convolution and projection. The images between them
// are many times larger than x and the result, and would not fit in the cache. So a thread takes a
// band of a few rows through all the steps, in its own scratch space, and keeps the expanded rows
// that its next band also needs.
//
// Where two threads' bands meet, rows are expanded twice. If the images are too small for that to
// be cheap, the channels are also divided among the threads, in slabs, and the projection runs
// after all the slabs are done.
#include "ops/depthwise_conv.h"
#include "simd/matrix.h"
#include "tf/residual.h"

namespace opbridge {
namespace {

constexpr int64_t kBandPixels = 112, kLeastPixels = 90, kSlabPanels = 3;

// An odd number of cache lines keeps the rows of a tile in different cache sets.
int64_t ScratchStride(int64_t channels) { return (Panels(channels) | 1) * kPanelWidth; }

// The rows that a thread has expanded. A slice is one slab of one image.
struct alignas(64) Held {
  int64_t slice, begin, end;
};

// The steps for all of the images. A product without weights is left out.
struct Steps {
  int64_t images;
  Product expansion;
  Depthwise depthwise;
  Product projection;

  int64_t height() const { return depthwise.rows.output; }
  int64_t width() const { return depthwise.columns.output; }

  // Says whether threads that share out the pixels have enough each to repay reading all the
  // weights.
  bool HasPixelsFor(int threads) const {
    return threads == 1 || images * height() * width() >= kLeastPixels * threads;
  }

  double Nanoseconds() const {
    const auto of = [](const Product& product) {
      return product.weights ? kProductNanoseconds * product.rows * product.depth * product.columns
                             : 0;
    };
    return of(expansion) + depthwise.Nanoseconds() * images * height() * width() + of(projection);
  }
};

// Returns some rows and columns of a product.
Product PartOf(Product whole, int64_t row, int64_t rows, int64_t panel, int64_t panels) {
  return Block{0, row, rows, panel, panels, panel + panels}.Of(whole);
}

class Bands {
 public:
  Bands(const Steps& steps, int threads)
      : steps_(steps), slabs_(CutIntoSlabs(steps, threads)), bands_(CountBands(threads)) {}

  void Compute(Context& context, float* y) const {
    const Depthwise& depthwise = steps_.depthwise;
    const int64_t items = steps_.images * slabs_.pieces * bands_, channels = depthwise.channels;
    const Parallel loop(items, steps_.Nanoseconds() / items, context.step());
    const int64_t tallest = CeilDiv(steps_.height(), bands_), stride = ScratchStride(channels);
    const int64_t read =
        Min(depthwise.rows.input, (tallest - 1) * depthwise.rows.stride + depthwise.rows.extent());
    const bool projects = steps_.projection.weights,
               at_once = projects && slabs_.pieces == 1 && steps_.HasPixelsFor(loop.threads());
    const Shape expanded_shape{loop.threads(), steps_.expansion.weights ? read : 0,
                               depthwise.columns.input, slab_stride()};
    const Shape filtered_shape =
        at_once ? Shape{loop.threads(), tallest, steps_.width(), stride}
                : Shape{steps_.images, steps_.height(), steps_.width(), stride};
    float* expanded = context.Scratch<float>(expanded_shape);
    float* filtered = projects ? context.Scratch<float>(filtered_shape) : y;
    Held* held = context.Scratch<Held>({loop.threads()});
    if (!context.ok()) return;
    for (int thread = 0; thread < loop.threads(); ++thread) held[thread].slice = -1;

    const int64_t expanded_size = expanded_shape.size() / loop.threads();
    Product projection = steps_.projection;
    projection.x_stride = stride;
    loop.Run([&](int64_t begin, int64_t end, int thread) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t slice = item / bands_, image = slice / slabs_.pieces;
        const int64_t top = item % bands_ * steps_.height() / bands_;
        const int64_t bottom = (item % bands_ + 1) * steps_.height() / bands_;
        const int64_t pixel = (image * steps_.height() + top) * steps_.width();
        const int64_t channel = slabs_.Start(slice % slabs_.pieces) * kPanelWidth;

        Depthwise part =
            Expand(slice, top, bottom, held[thread], expanded + thread * expanded_size);
        part.y_stride = projects ? stride : channels;
        float* to = filtered +
                    (at_once ? thread * tallest * steps_.width() : pixel) * part.y_stride + channel;
        for (int64_t row = top; row < bottom; ++row) {
          part.Compute(row, 0, steps_.width(), to + (row - top) * steps_.width() * part.y_stride);
        }
        if (!at_once) continue;
        Product band = PartOf(projection, pixel, (bottom - top) * steps_.width(), 0,
                              Panels(projection.columns));
        band.x = to, band.next = {};
        Multiply(band);
      }
    });
    if (!projects || at_once) return;
    projection.x = filtered;
    MultiplyInParallel(projection, context.step());
  }

 private:
  static EvenSplit CutIntoSlabs(const Steps& steps, int threads) {
    const WindowAxis& rows = steps.depthwise.rows;
    const int64_t panels = Panels(steps.depthwise.channels), twice = rows.extent() - rows.stride;
    const bool cheap = 3 * twice * threads <= steps.images * rows.output * rows.stride;
    if (!steps.expansion.weights ||
        (steps.HasPixelsFor(threads) && (steps.images % threads == 0 || cheap))) {
      return {panels, 1};
    }
    // If the number of slabs is a multiple of the number of threads, the threads finish together.
    const int64_t each = Max<int64_t>(1, Min<int64_t>(4, panels / (kSlabPanels * threads)));
    return {panels, Min(CeilDiv(panels, kSlabPanels), each * threads)};
  }

  int64_t CountBands(int threads) const {
    const int64_t slices = steps_.images * slabs_.pieces, each = CeilDiv(threads, slices);
    const int64_t wanted = CeilDiv(steps_.height(), CeilDiv(kBandPixels, steps_.width()));
    return Min(steps_.height(), CeilDiv(wanted, each) * each);
  }

  int64_t slab_stride() const { return ScratchStride(slabs_.Size(0) * kPanelWidth); }

  // Expands, into `room`, the input rows that rows [top, bottom) of a slice's depthwise result
  // need. Returns the depthwise step, set up to read them.
  Depthwise Expand(int64_t slice, int64_t top, int64_t bottom, Held& held, float* room) const {
    Depthwise part = steps_.depthwise;
    const WindowAxis& rows = part.rows;
    const int64_t width = part.columns.input, first_row = slice / slabs_.pieces * rows.input;
    if (!steps_.expansion.weights) {
      if (part.x) part.x += first_row * width * part.x_stride;
      return part;
    }
    const int64_t begin = Min(Max<int64_t>(rows.Start(top), 0), rows.input);
    const int64_t end = Max(Min(rows.Start(bottom - 1) + rows.extent(), rows.input), begin);
    const int64_t row_size = width * slab_stride();
    const bool follows =
        held.slice == slice && held.begin <= begin && begin < held.end && held.end <= end;
    const int64_t kept = follows ? held.end - begin : 0;
    if (follows)
      memmove(room, room + (begin - held.begin) * row_size, kept * row_size * sizeof(float));
    held = {slice, begin, end};

    const int64_t panel = slabs_.Start(slice % slabs_.pieces),
                  panels = slabs_.Size(slice % slabs_.pieces);
    Product expansion = steps_.expansion;
    expansion.y = room;
    expansion = PartOf(expansion, (first_row + begin + kept) * width, (end - begin - kept) * width,
                       panel, panels);
    expansion.y = room + kept * row_size, expansion.y_stride = slab_stride();
    if (const Product& next = steps_.projection; slabs_.pieces == 1) {
      expansion.next = {next.weights, next.weights ? Min(next.depth, kMaxRun) : 0, kPanelWidth,
                        next.depth * kPanelWidth};
    }
    Multiply(expansion);

    part.channels = expansion.columns;
    part.weights += panel * kPanelWidth, part.bias += panel * kPanelWidth;
    part.x = room, part.x_row = begin, part.x_stride = slab_stride();
    return part;
  }

  const Steps& steps_;
  const EvenSplit slabs_;
  const int64_t bands_;  // in each image
};

struct SeparableConv {
  WindowAttrs placing;
  int64_t expanded, channels;
  LayerActivation expansion_activation, activation, projection_activation;

  explicit SeparableConv(Attrs& attrs)
      : placing(attrs),
        expanded(attrs.Int("expanded")),
        channels(attrs.Int("channels")),
        expansion_activation(ReadActivation(attrs, "expansion_activation")),
        activation(ReadActivation(attrs)),
        projection_activation(ReadActivation(attrs, "projection_activation")) {}

  static bool IsPacked(const Shape& weights, int64_t depth, int64_t columns) {
    return columns == 0 ||
           weights == Shape{1, (columns - 1) / kPanelWidth + 1, 1, 1, depth, kPanelWidth};
  }

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0);
    const auto expansion = context.Input<float>(1), expansion_bias = context.Input<float>(2);
    const auto weights = context.Input<float>(3), bias = context.Input<float>(4);
    const auto projection = context.Input<float>(5), projection_bias = context.Input<float>(6);
    const int64_t depth = x.rank() == 4 ? x.shape[3] : 0, middle = expanded > 0 ? expanded : depth;
    if (depth == 0 || weights.rank() != 4 || weights.size() == 0 || weights.shape[2] != middle ||
        weights.shape[3] != 1 || !IsPacked(expansion.shape, depth, expanded) ||
        !IsPacked(projection.shape, middle, channels)) {
      return context.InvalidArgument(
          "x, expansion, weights and projection do not fit together, with shapes {}, {}, {} and {}",
          x.shape, expansion.shape, weights.shape, projection.shape);
    }
    if (expanded > 0) RequireScalarOr(context, "expansion_bias", expansion_bias.shape, {expanded});
    RequireScalarOr(context, "bias", bias.shape, {middle});
    if (channels > 0)
      RequireScalarOr(context, "projection_bias", projection_bias.shape, {channels});
    const Window window = placing.Place(context, x.shape, weights.shape[0], weights.shape[1]);

    const auto compute = [&](float* y, const Ending& ending) {
      const float *biases = Repeated(context, bias, middle / bias.size()),
                  *images = x.size() > 0 ? x.data : nullptr;
      if (!context.ok()) return;
      const Steps steps{
          window.batch,
          {x.size() / depth, depth, expanded, images, depth,
           expanded > 0 ? expansion.data : nullptr, nullptr, 0, expansion_bias.data,
           expansion_bias.rank() == 0, expansion_activation},
          {window.rows, window.columns, middle, activation, weights.data, biases, middle, images, 0,
           depth, 0},
          {window.Result(1).size(), middle, channels, nullptr, 0,
           channels > 0 ? projection.data : nullptr, y, channels, projection_bias.data,
           projection_bias.rank() == 0, ending.activation, ending.residual, channels}};
      const int64_t most = steps.images * steps.height() * Panels(middle);
      Bands(steps, Parallel(most, steps.Nanoseconds() / most).threads()).Compute(context, y);
    };
    if (channels > 0) {
      return ComputeWithResidual(context, window.Result(channels), 7, projection_activation, true,
                                 compute);
    }
    const auto y = context.Output<float>(0, window.Result(middle));
    if (context.ok() && y.size() > 0) compute(y.data, {});
  }
};

OPBRIDGE_KERNEL("Opbridge>SeparableConv", (SeparableConv), Type<float>("T"));

}  // namespace
}  // namespace opbridge
