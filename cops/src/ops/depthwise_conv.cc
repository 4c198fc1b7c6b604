// A tile is a few adjacent pixels of one row of the result. For each vector of channels its sums
// stay in registers, and each pixel of x that is loaded goes into all the sums that need it.
#include "ops/depthwise_conv.h"

#include "simd/clamp.h"
#include "simd/matrix.h"
#include "tf/layer.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {
namespace {

constexpr int kTilePixels = 8;
// The threads share out rows in pieces of this size.
constexpr int64_t kRunPixels = 8 * kTilePixels, kBlockChannels = 256;

// Without this, GCC loads a vector again for each product that it is in.
OPBRIDGE_INLINE F32 InRegister(F32 v) {
#if defined(__x86_64__)
  asm("" : "+v"(v));
#endif
  return v;
}

// Computes a tile, clamped. If kTaps is not 0, the window is kTaps wide, with no dilation and a
// horizontal stride of kStride. If kWide, there is at least one whole vector of channels.
template <int kTaps, int kStride, bool kWide = true>
__attribute__((noinline)) void ComputeTile(const Depthwise& layer, int64_t row, int64_t column,
                                           int64_t pixels, const Clamp clamp, float* y) {
  constexpr int lanes = kLanes<float>, span = (kTilePixels - 1) * kStride + kTaps;
  const WindowAxis rows = layer.rows, columns = layer.columns;
  const int64_t x_stride = layer.x_stride, y_stride = layer.y_stride;
  const int64_t weights_stride = layer.weights_stride, left = columns.Start(column);
  const int64_t first_tap = rows.FirstTap(row), end_tap = rows.EndTap(row);
  // Offsets, not pointers, since they may be outside x.
  const int64_t corner = ((rows.Start(row) - layer.x_row) * columns.input + left) * x_stride;
  const int64_t row_step = rows.dilation * columns.input * x_stride;
  const float *const x = layer.x, *const weights = layer.weights, *const bias = layer.bias;
  uint32_t inside = 0;  // a bit for each pixel of the span that is there and is needed
  for (int j = 0; kTaps > 0 && j < (pixels - 1) * kStride + kTaps; ++j) {
    inside |= uint32_t{left + j >= 0 && left + j < columns.input} << j;
  }

  for (int64_t next = 0, end = layer.channels; next < end; next += lanes) {
    // If kWide, the last vector overlaps the one before. Otherwise it is partial.
    const int64_t c = kWide ? Min(next, end - lanes) : next;
    const int64_t count = Min<int64_t>(lanes, end - c);
    const auto load = [&](const float* from) { return kWide ? Load(from) : Load(from, count); };
    F32 sums[kTilePixels];
    const F32 start = load(bias + c);
#pragma GCC unroll 8
    for (F32& sum : sums) sum = start;

    for (int64_t i = first_tap; i < end_tap; ++i) {
      const float* taps = weights + i * columns.taps * weights_stride + c;
      int64_t at = corner + i * row_step + c;
      if constexpr (kTaps > 0) {
        F32 factors[kTaps];
#pragma GCC unroll 8
        for (int t = 0; t < kTaps; ++t) factors[t] = load(taps + t * weights_stride);
#pragma GCC unroll 32
        for (int j = 0; j < span; ++j, at += x_stride) {
          if (__builtin_expect(!(inside >> j & 1), 0)) continue;
          const F32 value = InRegister(load(x + at));
#pragma GCC unroll 8
          for (int p = 0; p < kTilePixels; ++p) {
            const int t = j - p * kStride;
            if (t >= 0 && t < kTaps) sums[p] = MulAdd(value, factors[t], sums[p]);
          }
        }
      } else {
        for (int64_t t = 0; t < columns.taps; ++t) {
          const F32 factor = load(taps + t * weights_stride);
#pragma GCC unroll 8
          for (int p = 0; p < kTilePixels; ++p) {
            const int64_t j = t * columns.dilation + p * columns.stride;
            if (left + j < 0 || left + j >= columns.input) continue;
            sums[p] = MulAdd(load(x + (at + j * x_stride)), factor, sums[p]);
          }
        }
      }
    }

#pragma GCC unroll 8
    for (int p = 0; p < kTilePixels; ++p) {
      if (p >= pixels) break;
      const F32 result = clamp(sums[p]);
      kWide ? Store(y + p * y_stride + c, result) : Store(y + p * y_stride + c, result, count);
    }
  }
}

auto ChooseTile(const Depthwise& layer) {
  const WindowAxis& columns = layer.columns;
  if (layer.channels >= kLanes<float> && columns.dilation == 1 && columns.stride <= 2) {
    const bool every = columns.stride == 1;
    if (columns.taps == 3) return every ? ComputeTile<3, 1> : ComputeTile<3, 2>;
    if (columns.taps == 5) return every ? ComputeTile<5, 1> : ComputeTile<5, 2>;
    if (columns.taps == 7 && every) return ComputeTile<7, 1>;
  }
  if (columns.dilation == 1 && columns.stride == 1) {
    if (columns.taps == 3) return ComputeTile<3, 1, false>;
    if (columns.taps == 5) return ComputeTile<5, 1, false>;
  }
  return ComputeTile<0, 0, false>;
}

// `whole` is all the channels of the first image.
void ComputeImages(const Depthwise& whole, int64_t images, int64_t step, float* y) {
  const int64_t channels = whole.channels, height = whole.rows.output, width = whole.columns.output;
  const int64_t runs = CeilDiv(width, kRunPixels),
                blocks = Max<int64_t>(channels / kBlockChannels, 1);
  const int64_t block_channels = channels / blocks / 16 * 16;  // the last block takes the rest
  const Parallel loop(images * height * runs * blocks, whole.Nanoseconds() * width / runs / blocks,
                      step);
  loop.Run([&](int64_t begin, int64_t end, int) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t block = item % blocks, channel = block * block_channels;
      const int64_t column = item / blocks % runs * kRunPixels, line = item / blocks / runs;
      Depthwise part = whole;
      part.channels = block + 1 == blocks ? channels - channel : block_channels;
      part.weights += channel, part.bias += channel;
      if (part.x)
        part.x += line / height * whole.rows.input * whole.columns.input * channels + channel;
      part.Compute(line % height, column, Min(column + kRunPixels, width),
                   y + (line * width + column) * channels + channel);
    }
  });
}

struct DepthwiseConv {
  WindowAttrs placing;
  LayerActivation activation;

  explicit DepthwiseConv(Attrs& attrs) : placing(attrs), activation(ReadActivation(attrs)) {}

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0), weights = context.Input<float>(1);
    const auto bias = context.Input<float>(2);
    const Shape& filters = weights.shape;
    if (x.rank() != 4 || x.shape[3] == 0 || filters.size() == 0 ||
        !(filters.rank() == 4 ? filters[2] == x.shape[3]
                              : filters.rank() == 3 && filters[2] % x.shape[3] == 0)) {
      return context.InvalidArgument(
          "x must have shape [batch, height, width, C], and weights some elements in [rows, "
          "columns, C, M] or [rows, columns, C * M], but they have {} and {}",
          x.shape, filters);
    }
    const int64_t channels = filters.Slice(2, filters.rank()).size();
    RequireScalarOr(context, "bias", bias.shape, {channels});
    const Window window = placing.Place(context, x.shape, filters[0], filters[1]);
    const auto y = context.Output<float>(0, window.Result(channels));
    if (!context.ok() || y.size() == 0) return;
    const float* inputs = Repeated(context, x, channels / x.shape[3]);
    const float* biases = Repeated(context, bias, channels / bias.size());
    if (!context.ok()) return;
    ComputeImages({window.rows, window.columns, channels, activation, weights.data, biases,
                   channels, x.size() > 0 ? inputs : nullptr, 0, channels, channels},
                  window.batch, context.step(), y.data);
  }
};

OPBRIDGE_KERNEL("Opbridge>DepthwiseConv", (DepthwiseConv), Type<float>("T"));

}  // namespace

void Depthwise::Compute(int64_t row, int64_t begin, int64_t end, float* y) const {
  const auto compute = ChooseTile(*this);
  const Clamp clamp(activation);
  for (int64_t column = begin; column < end; column += kTilePixels, y += kTilePixels * y_stride) {
    const int64_t pixels = Min<int64_t>(kTilePixels, end - column);
    compute(*this, row, column, pixels, clamp, y);
    FinishRows(activation, y, nullptr, pixels, channels, y_stride);
  }
}

const float* Repeated(Context& context, const Tensor<const float>& values, int64_t times) {
  if (times == 1 || values.size() == 0) return values.data;
  float* repeated = context.Scratch<float>({values.size(), times});
  if (!context.ok()) return nullptr;
  Parallel(values.size(), 0.5 * times, context.step()).Run([&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      for (int64_t k = 0; k < times; ++k) repeated[i * times + k] = values[i];
    }
  });
  return repeated;
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
