// A tile is a few adjacent pixels of one row of the result. For each vector of channels its sums
// stay in registers, and each pixel of x that is loaded goes into all the sums that need it.
#include "simd/clamp.h"
#include "tf/layer.h"
#include "tf/window.h"

namespace opbridge {
namespace {

constexpr int kTilePixels = 8;
// More channels than this are cut into blocks, so that a small image is work for several threads.
constexpr int64_t kBlockChannels = 256;

struct Layer {
  const float *x, *weights, *bias;
  float* y;
  Window window;
  int64_t channels;
  LayerActivation activation;
};

struct Tile {
  int64_t image, row, column;  // of its first pixel
  int64_t pixels;
  int64_t begin, end;  // its channels
};

// Without this, GCC loads a vector again for each product that it is in.
OPBRIDGE_INLINE F32 InRegister(F32 v) {
#if defined(__x86_64__)
  asm("" : "+v"(v));
#endif
  return v;
}

// Computes a tile, clamped. If kTaps is not 0, a row of the window has that many
// adjacent taps and that stride, and the tile has at least a vector of channels.
template <int kTaps, int kStride>
__attribute__((noinline)) void ComputeTile(const Layer& layer, const Tile& tile, const Clamp clamp,
                                           float* y) {
  constexpr int lanes = kLanes<float>, span = (kTilePixels - 1) * kStride + kTaps;
  const WindowAxis rows = layer.window.rows, columns = layer.window.columns;
  const int64_t channels = layer.channels, pixels = tile.pixels, left = columns.Start(tile.column);
  const int64_t first_tap = rows.FirstTap(tile.row), end_tap = rows.EndTap(tile.row);
  // Offsets, not pointers, since they may be outside x.
  const int64_t corner =
      ((tile.image * rows.input + rows.Start(tile.row)) * columns.input + left) * channels;
  const int64_t row_step = rows.dilation * columns.input * channels;
  const float *const x = layer.x, *const weights = layer.weights, *const bias = layer.bias;
  uint32_t inside = 0;  // a bit for each pixel of the span that is there and is needed
  for (int j = 0; kTaps > 0 && j < (pixels - 1) * kStride + kTaps; ++j) {
    inside |= uint32_t{left + j >= 0 && left + j < columns.input} << j;
  }

  for (int64_t next = tile.begin, end = tile.end; next < end; next += lanes) {
    // The last vector overlaps the one before, or else is partial.
    const int64_t c = kTaps > 0 ? Min(next, end - lanes) : next;
    const int64_t count = Min<int64_t>(lanes, end - c);
    F32 sums[kTilePixels];
    const F32 start = kTaps > 0 ? Load(bias + c) : Load(bias + c, count);
#pragma GCC unroll 8
    for (F32& sum : sums) sum = start;

    for (int64_t i = first_tap; i < end_tap; ++i) {
      const float* taps = weights + i * columns.taps * channels + c;
      int64_t at = corner + i * row_step + c;
      if constexpr (kTaps > 0) {
        F32 factors[kTaps];
#pragma GCC unroll 8
        for (int t = 0; t < kTaps; ++t) factors[t] = Load(taps + t * channels);
#pragma GCC unroll 32
        for (int j = 0; j < span; ++j, at += channels) {
          if (__builtin_expect(!(inside >> j & 1), 0)) continue;
          const F32 value = InRegister(Load(x + at));
#pragma GCC unroll 8
          for (int p = 0; p < kTilePixels; ++p) {
            const int t = j - p * kStride;
            if (t >= 0 && t < kTaps) sums[p] = MulAdd(value, factors[t], sums[p]);
          }
        }
      } else {
        for (int64_t t = 0; t < columns.taps; ++t) {
          const F32 factor = Load(taps + t * channels, count);
#pragma GCC unroll 8
          for (int p = 0; p < kTilePixels; ++p) {
            const int64_t j = t * columns.dilation + p * columns.stride;
            if (left + j < 0 || left + j >= columns.input) continue;
            sums[p] = MulAdd(Load(x + (at + j * channels), count), factor, sums[p]);
          }
        }
      }
    }

#pragma GCC unroll 8
    for (int p = 0; p < kTilePixels; ++p) {
      if (p >= pixels) break;
      const F32 result = clamp(sums[p]);
      kTaps > 0 ? Store(y + p * channels + c, result) : Store(y + p * channels + c, result, count);
    }
  }
}

auto ChooseTile(const Layer& layer) {
  const WindowAxis& columns = layer.window.columns;
  if (layer.channels >= kLanes<float> && columns.dilation == 1 && columns.stride <= 2) {
    const bool every = columns.stride == 1;
    if (columns.taps == 3) return every ? ComputeTile<3, 1> : ComputeTile<3, 2>;
    if (columns.taps == 5) return every ? ComputeTile<5, 1> : ComputeTile<5, 2>;
    if (columns.taps == 7 && every) return ComputeTile<7, 1>;
  }
  return ComputeTile<0, 0>;
}

void ComputeLayer(Context& context, const Layer& layer) {
  const WindowAxis &rows = layer.window.rows, &columns = layer.window.columns;
  const int64_t channels = layer.channels, tiles = CeilDiv(columns.output, kTilePixels);
  const int64_t blocks = Max<int64_t>(channels / kBlockChannels, 1);
  const int64_t block_channels = channels / blocks / 16 * 16;  // the last block takes the rest
  const auto compute = ChooseTile(layer);
  const Clamp clamp(layer.activation);
  const double vectors = static_cast<double>(kTilePixels) * channels / blocks / kLanes<float>;
  const Parallel loop(layer.window.batch * rows.output * tiles * blocks,
                      20 + vectors * (1 + 0.3 * rows.taps * columns.taps), context.step());
  loop.Run([&](int64_t begin, int64_t end, int) {
    int64_t block = begin % blocks, line = begin / blocks / tiles;
    Tile tile{line / rows.output, line % rows.output, begin / blocks % tiles * kTilePixels, 0, 0, 0};
    for (int64_t item = begin; item < end; ++item) {
      tile.pixels = Min<int64_t>(kTilePixels, columns.output - tile.column);
      tile.begin = block * block_channels;
      tile.end = ++block == blocks ? channels : tile.begin + block_channels;
      float* y = layer.y + (line * columns.output + tile.column) * channels;
      compute(layer, tile, clamp, y);
      if (blocks == 1) clamp.Finish(y, tile.pixels * channels);
      for (int64_t p = 0; blocks > 1 && p < tile.pixels; ++p) {
        clamp.Finish(y + p * channels + tile.begin, tile.end - tile.begin);
      }

      if (block < blocks) continue;
      block = 0;
      if ((tile.column += kTilePixels) < columns.output) continue;
      tile.column = 0, ++line;
      if (++tile.row == rows.output) tile.row = 0, ++tile.image;
    }
  });
}

// Returns the values with each repeated a number of times.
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
    ComputeLayer(context, {inputs, weights.data, biases, y.data, window, channels, activation});
  }
};

OPBRIDGE_KERNEL("Opbridge>DepthwiseConv", (DepthwiseConv), Type<float>("T"));

}  // namespace
}  // namespace opbridge
