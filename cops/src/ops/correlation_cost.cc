// Nothing is padded: windows are clipped to the image, so work and memory do not grow with the
// padding. A term outside still counts as a product with 0, which only non-finite data can show.
#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Within these limits no size or position overflows.
constexpr int64_t kMaxAttr = int64_t{1} << 30;
constexpr int64_t kMaxSide = int64_t{1} << 62;

struct Span {
  int64_t begin, end;

  bool empty() const { return begin >= end; }
  bool Has(int64_t i) const { return i >= begin && i < end; }
  Span Within(int64_t low, int64_t high) const { return {Max(begin, low), Min(end, high)}; }
};

// The attrs, and once Measure has passed, the sizes of one call.
struct Geometry {
  int64_t kernel, stride;
  int64_t start;         // where the first window begins
  int64_t step, radius;  // the displacements are -radius to radius steps
  bool channels_first;
  int64_t batch = 0, height = 0, width = 0, channels = 0, out_height = 0, out_width = 0;

  explicit Geometry(Attrs& attrs) {
    const auto read = [&](const char* name, int64_t least) {
      const int64_t value = attrs.Int(name);
      if (value >= least && value <= kMaxAttr) return value;
      attrs.InvalidArgument("{} must be from {} to {}, but is {}", name, least, kMaxAttr, value);
      return least;
    };
    kernel = read("kernel_size", 1);
    const int64_t reach = read("max_displacement", 0);
    stride = read("stride_1", 1);
    step = read("stride_2", 1);
    start = reach - read("pad", 0);
    if (kernel % 2 == 0) attrs.InvalidArgument("kernel_size must be odd, but is {}", kernel);
    radius = reach / step;
    channels_first = attrs.String("data_format") == "NCHW";
  }

  bool Measure(Context& context, const Shape& a, const Shape& b) {
    if (a.rank() != 4) {
      context.InvalidArgument("input_a must have rank 4, but has shape {}", a);
    } else if (b != a) {
      context.InvalidArgument("input_b must have the shape of input_a, {}, but has {}", a, b);
    }
    if (!context.ok()) return false;
    batch = a[0], height = a[1 + channels_first], width = a[2 + channels_first];
    channels = a[channels_first ? 1 : 3];
    const int64_t border = 2 * start + kernel - 1;
    if (Max(height, width) > kMaxSide) {
      context.InvalidArgument("a tensor of shape {} is too large", a);
    } else if (Min(height, width) <= border) {
      context.InvalidArgument(
          "the height and width must be at least {} for this kernel_size, max_displacement and "
          "pad, but are {} and {}",
          border + 1, height, width);
    } else {
      out_height = (height - border + stride - 1) / stride;
      out_width = (width - border + stride - 1) / stride;
    }
    return context.ok();
  }

  int64_t side() const { return 2 * radius + 1; }
  int64_t Shift(int64_t i) const { return (i - radius) * step; }
  Shape output() const { return {batch, side() * side(), out_height, out_width}; }
  int64_t Pixel(int64_t y, int64_t x) const { return (y * width + x) * channels; }

  // One over the number of terms in an output.
  float factor() const {
    return 1 / (static_cast<float>(kernel * kernel) * static_cast<float>(channels));
  }

  // The rows or columns of image a in the window of output i.
  Span Window(int64_t i) const { return {start + i * stride, start + i * stride + kernel}; }

  // The outputs, of so many, whose windows cover a row or column of image a.
  OPBRIDGE_INLINE Span Covering(int64_t at, int64_t outputs) const {
    if (kernel == 1 && stride == 1) {
      return Span{0, outputs}.Has(at - start) ? Span{at - start, at - start + 1} : Span{0, 0};
    }
    const auto begun = [&](int64_t by) { return by < 0 ? 0 : Min(outputs, by / stride + 1); };
    return {begun(at - start - kernel), begun(at - start)};
  }
};

// Turns each of `count` matrices of rows x columns into one of columns x rows.
void Transpose(const float* in, int64_t count, int64_t rows, int64_t columns, float* out) {
  constexpr int64_t kTile = 16;
  const int64_t bands = (columns + kTile - 1) / kTile;
  ParallelFor(count * bands, 0.4 * kTile * rows, [&](int64_t band, int64_t end) {
    for (; band < end; ++band) {
      const int64_t matrix = band / bands * rows * columns, left = band % bands * kTile;
      const int64_t right = Min(columns, left + kTile);
      for (int64_t top = 0; top < rows; top += kTile) {
        for (int64_t c = left; c < right; ++c) {
          for (int64_t r = top; r < Min(rows, top + kTile); ++r) {
            out[matrix + c * rows + r] = in[matrix + r * columns + c];
          }
        }
      }
    }
  });
}

// The images with their channels last.
const float* ChannelsLast(Context& context, const Geometry& g, const Tensor<const float>& images) {
  if (!g.channels_first) return images.data;
  float* copy = context.Scratch<float>(images.shape);
  if (copy) Transpose(images.data, g.batch, g.channels, g.height * g.width, copy);
  return copy;
}

bool IsFinite(const float* values, int64_t count) {
  F32 zero{};
  ForEachVector<float>(count,
                       [&](int64_t i, auto... rest) { zero += Load(values + i, rest...) * 0; });
  return SumLanes<float>(zero) == 0;
}

// Says whether a window of an image has a pixel that is not finite, and whose partner, dy and dx
// away, is outside.
bool HasLoneNonFinite(const Geometry& g, const float* image, Span rows, Span columns, int64_t dy,
                      int64_t dx) {
  rows = rows.Within(0, g.height), columns = columns.Within(0, g.width);
  for (int64_t y = rows.begin; y < rows.end; ++y) {
    for (int64_t x = columns.begin; x < columns.end; ++x) {
      const bool paired = Span{0, g.height}.Has(y + dy) && Span{0, g.width}.Has(x + dx);
      if (!paired && !IsFinite(image + g.Pixel(y, x), g.channels)) return true;
    }
  }
  return false;
}

// Calls body(g), with the commonest window, one pixel at every position, known to the compiler.
template <class Body>
OPBRIDGE_INLINE void Specialize(Geometry g, Body body) {
  if (g.kernel != 1 || g.stride != 1) return body(g);
  g.kernel = g.stride = 1;
  body(g);
}

// The sums over a rectangle of a, times b at kCount displacements from (dy, dx) rightwards. All
// must be inside. Several at once share the loads of a, and hide each other's latency.
template <int kCount>
OPBRIDGE_INLINE void Correlate(const Geometry& g, const float* a, const float* b, Span rows,
                               Span columns, int64_t dy, int64_t dx, float factor, float* out) {
  F32 sums[kCount] = {};
  for (int64_t y = rows.begin; y < rows.end && !columns.empty(); ++y) {
    const float *left = a + g.Pixel(y, columns.begin),
                *right = b + g.Pixel(y + dy, columns.begin + dx);
    ForEachVector<float>((columns.end - columns.begin) * g.channels, [&](int64_t c, auto... count) {
      const F32 shared = Load(left + c, count...);
#pragma GCC unroll 4
      for (int j = 0; j < kCount; ++j) {
        sums[j] = MulAdd(shared, Load(right + j * g.step * g.channels + c, count...), sums[j]);
      }
    });
  }
#pragma GCC unroll 4
  for (int j = 0; j < kCount; ++j) {
    out[j * g.out_height * g.out_width] = SumLanes<float>(sums[j]) * factor;
  }
}

// Output row h of one pair of images, for the displacements of row i.
void CorrelateRow(const Geometry& geometry, const float* a, const float* b, int64_t h, int64_t i,
                  float* out) {
  Specialize(geometry, [=](const Geometry& g) __attribute__((always_inline)) {
    const int64_t dy = g.Shift(i), plane = g.out_height * g.out_width;
    const Span rows = g.Window(h).Within(0, g.height).Within(-dy, g.height - dy);
    const float factor = g.factor();
    for (int64_t w = 0; w < g.out_width; ++w) {
      const Span columns = g.Window(w).Within(0, g.width);
      for (int64_t j = 0; j < g.side();) {
        const int64_t dx = g.Shift(j);
        float* to = out + j * plane + w;
        if (j + 4 <= g.side() && columns.begin + dx >= 0 &&
            columns.end + g.Shift(j + 3) <= g.width) {
          Correlate<4>(g, a, b, rows, columns, dy, dx, factor, to);
          j += 4;
        } else {
          Correlate<1>(g, a, b, rows, columns.Within(-dx, g.width - dx), dy, dx, factor, to);
          j += 1;
        }
      }
    }
  });
}

// Adds to those outputs the terms that CorrelateRow leaves out: 0, or NaN.
void AddLoneTerms(const Geometry& g, const float* a, const float* b, int64_t h, int64_t i,
                  float* out) {
  const auto moved = [](Span span, int64_t by) { return Span{span.begin + by, span.end + by}; };
  for (int64_t j = 0; j < g.side(); ++j, out += g.out_height * g.out_width) {
    const int64_t dy = g.Shift(i), dx = g.Shift(j);
    for (int64_t w = 0; w < g.out_width; ++w) {
      if (HasLoneNonFinite(g, a, g.Window(h), g.Window(w), dy, dx) ||
          HasLoneNonFinite(g, b, moved(g.Window(h), dy), moved(g.Window(w), dx), -dy, -dx)) {
        out[w] = __builtin_nanf("");
      }
    }
  }
}

struct CorrelationCostKernel {
  Geometry attrs;

  explicit CorrelationCostKernel(Attrs& given) : attrs(given) {}

  void Compute(Context& context) const {
    const auto input_a = context.Input<float>(0), input_b = context.Input<float>(1);
    Geometry g = attrs;
    if (!g.Measure(context, input_a.shape, input_b.shape)) return;
    const auto out = context.Output<float>(0, g.output());
    if (!context.ok()) return;
    const int64_t size = input_a.size();
    if (size == 0) return Fill(out.data, out.size(), 0 * g.factor());  // NaN without channels
    const float *a = ChannelsLast(context, g, input_a), *b = ChannelsLast(context, g, input_b);
    if (!context.ok()) return;

    const bool finite = IsFinite(a, size) && IsFinite(b, size);
    const int64_t image = size / g.batch, outputs = out.size() / g.batch;
    const double window =
        Min(g.kernel, g.height) * RowNanoseconds<float>(Min(g.kernel, g.width) * g.channels);
    const int64_t tasks = g.batch * g.out_height * g.side();
    ParallelFor(tasks, window * g.side() * g.out_width, [&](int64_t task, int64_t end) {
      for (; task < end; ++task) {
        const int64_t i = task % g.side(), h = task / g.side() % g.out_height;
        const int64_t n = task / g.side() / g.out_height;
        float* row = out.data + n * outputs + (i * g.side() * g.out_height + h) * g.out_width;
        CorrelateRow(g, a + n * image, b + n * image, h, i, row);
        if (!finite) AddLoneTerms(g, a + n * image, b + n * image, h, i, row);
      }
    });
  }
};

// The gradient at one pixel of image a, or of b: the sum of its partners in the other image, each
// weighted by the top_diff of the windows that hold the pair. Each pixel is thus written once.
OPBRIDGE_INLINE void GatherGradient(const Geometry& g, bool of_b, const float* other,
                                    const float* top, int64_t y, int64_t x,
                                    WeightedRow<float>* terms, float* out) {
  int64_t count = 0;
  float outside = 0;  // the terms whose partner is 0
  for (int64_t i = 0; i < g.side(); ++i) {
    const int64_t other_y = of_b ? y - g.Shift(i) : y + g.Shift(i);
    const Span rows = g.Covering(of_b ? other_y : y, g.out_height);
    for (int64_t j = 0; j < g.side() && !rows.empty(); ++j) {
      const int64_t other_x = of_b ? x - g.Shift(j) : x + g.Shift(j);
      const Span columns = g.Covering(of_b ? other_x : x, g.out_width);
      if (columns.empty()) continue;
      const float* plane = top + (i * g.side() + j) * g.out_height * g.out_width;
      float weight = 0;
      for (int64_t h = rows.begin; h < rows.end; ++h) {
        for (int64_t w = columns.begin; w < columns.end; ++w) weight += plane[h * g.out_width + w];
      }
      if (Span{0, g.height}.Has(other_y) && Span{0, g.width}.Has(other_x)) {
        terms[count++] = {other + g.Pixel(other_y, other_x), weight};
      } else {
        outside += weight * 0;
      }
    }
  }
  SumRows(out, g.channels, g.factor() + outside, count, [=](int64_t t) { return terms[t]; });
}

struct CorrelationCostGradKernel {
  Geometry attrs;

  explicit CorrelationCostGradKernel(Attrs& given) : attrs(given) {}

  void Compute(Context& context) const {
    const auto a = context.Input<float>(0), b = context.Input<float>(1);
    const auto top = context.Input<float>(2);
    Geometry g = attrs;
    if (!g.Measure(context, a.shape, b.shape)) return;
    if (top.shape != g.output()) {
      return context.InvalidArgument("top_diff must have the shape of the output, {}, but has {}",
                                     g.output(), top.shape);
    }
    float* diffs[] = {context.Output<float>(0, a.shape).data,
                      context.Output<float>(1, a.shape).data};
    if (!context.ok() || a.size() == 0) return;

    const int64_t pixels = g.height * g.width, displacements = g.side() * g.side();
    const int64_t most_terms = Min(displacements, pixels), outputs = top.size() / g.batch;
    const Parallel loop(g.batch * pixels, displacements * RowNanoseconds<float>(g.channels));
    // The gap keeps the threads' terms on cache lines of their own.
    const int64_t room = most_terms + 8;
    auto* terms = context.Scratch<WeightedRow<float>>({loop.threads(), room});
    float* staging = g.channels_first ? context.Scratch<float>(a.shape) : nullptr;
    for (const bool of_b : {false, true}) {
      const float* other = ChannelsLast(context, g, of_b ? a : b);
      if (!context.ok()) return;
      float* out = staging ? staging : diffs[of_b];
      loop.Run([&](int64_t p, int64_t end, int thread) {
        Specialize(g, [&](const Geometry& g) __attribute__((always_inline)) {
          for (; p < end; ++p) {
            const int64_t n = p / pixels, at = p % pixels;
            GatherGradient(g, of_b, other + n * pixels * g.channels, top.data + n * outputs,
                           at / g.width, at % g.width, terms + thread * room, out + p * g.channels);
          }
        });
      });
      if (staging) Transpose(staging, g.batch, pixels, g.channels, diffs[of_b]);
    }
  }
};

OPBRIDGE_KERNEL("Addons>CorrelationCost", (CorrelationCostKernel), Type<float>("T"));
OPBRIDGE_KERNEL("Addons>CorrelationCostGrad", (CorrelationCostGradKernel), Type<float>("T"));

}  // namespace
}  // namespace opbridge
