// Convolution by a 3x3 window with a quarter of the multiplications: Winograd's F(4x4, 3x3).
//
// The result is cut into tiles of 4x4 pixels. The 6x6 pixels under a tile, and the weights, become
// values at 36 points. At each point, summing over the channels is a matrix product, and the 36
// sums give back the tile. The weights are transformed a piece at a time, in the cache.
#pragma once

#include <atomic>

#include "simd/matrix.h"
#include "tf/window.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

class Winograd {
 public:
  // Says whether to use it. With fewer pixels or channels, the transforms cost more than they save.
  static bool Repays(const Window& window, int64_t depth, int64_t channels) {
    const auto suits = [](const WindowAxis& axis) {
      return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1 && axis.output >= 7;
    };
    return suits(window.rows) && suits(window.columns) && depth >= 16 && channels >= 16;
  }

  // `layer` is the convolution as a product with a row for each pixel of the result, except that
  // its x is the images. Its addend must lie apart from y.
  Winograd(const Window& window, const Product& layer, int64_t step)
      : window_(window),
        layer_(layer),
        depth_(layer.x_stride),
        across_(CeilDiv(window.columns.output, kTile)),
        down_(CeilDiv(window.rows.output, kTile)),
        strips_(Panels(layer.columns), CeilDiv(layer.columns, kWidth)),
        bands_(CutIntoBands()),
        loop_(bands_.pieces * strips_.pieces, Nanoseconds(bands_.Size(0)), step) {}

  Shape ScratchShape() const { return {loop_.threads(), Space(nullptr).size}; }

  // Says whether all sums were finite. If not, a NaN may have spread over its whole tile, and the
  // caller must compute the convolution directly.
  bool Compute(float* scratch) const {
    const int64_t size = Space(nullptr).size;
    for (int thread = 0; thread < loop_.threads(); ++thread) *BandIn(scratch + thread * size) = -1;
    std::atomic<bool> finite{true};
    loop_.Run([&](int64_t begin, int64_t end, int thread) {
      for (int64_t item = begin; item < end; ++item) {
        if (!ComputeBlock(item / strips_.pieces, item % strips_.pieces, scratch + thread * size)) {
          finite.store(false, std::memory_order_relaxed);
        }
      }
    });
    return finite.load(std::memory_order_relaxed);
  }

 private:
  static constexpr int kTile = 4, kSide = 6, kPoints = kSide * kSide, kTaps = 9;
  static constexpr int64_t kWidth = 32, kPieceDepth = 64;  // of a piece of the weights
  static constexpr int64_t kLine = 16, kMaxBand = 32;

  // The interpolation points are 0, kA, -kA, kB, -kB and infinity. These values give far smaller
  // rounding errors than the usual 1 and 2.
  static constexpr double kA = 0.625, kB = 1.5, kAA = kA * kA, kBB = kB * kB;

  OPBRIDGE_INLINE static F32 Plus(F32 sum, double factor, F32 x) {
    return MulAdd(Splat<F32>(factor), x, sum);
  }

  OPBRIDGE_INLINE static void WeightsToPoints(F32 w0, F32 w1, F32 w2, F32* to) {
    const F32 even_a = Plus(w0, kAA, w2), even_b = Plus(w0, kBB, w2);
    to[0] = w0;
    to[1] = Plus(even_a, kA, w1);
    to[2] = Plus(even_a, -kA, w1);
    to[3] = Plus(even_b, kB, w1);
    to[4] = Plus(even_b, -kB, w1);
    to[5] = w2;
  }

  OPBRIDGE_INLINE static void PixelsToPoints(const F32* x, F32* to) {
    const F32 even_a = Plus(x[4], -kBB, x[2]), odd_a = Plus(x[3], -kBB, x[1]);
    const F32 even_b = Plus(x[4], -kAA, x[2]), odd_b = Plus(x[3], -kAA, x[1]);
    to[0] = Plus(Plus(x[4], -kAA - kBB, x[2]), kAA * kBB, x[0]);
    to[1] = Plus(even_a, kA, odd_a);
    to[2] = Plus(even_a, -kA, odd_a);
    to[3] = Plus(even_b, kB, odd_b);
    to[4] = Plus(even_b, -kB, odd_b);
    to[5] = Plus(Plus(x[5], -kAA - kBB, x[3]), kAA * kBB, x[1]);
  }

  // The denominators of Lagrange's interpolation are all applied in this transform, where they cost
  // the least.
  OPBRIDGE_INLINE static void PointsToPixels(const F32* sums, F32* to) {
    constexpr double a = 1 / (2 * kAA * (kAA - kBB)), b = 1 / (2 * kBB * (kBB - kAA));
    const F32 even_a = sums[1] + sums[2], odd_a = sums[1] - sums[2];
    const F32 even_b = sums[3] + sums[4], odd_b = sums[3] - sums[4];
    to[0] = Plus(Plus(sums[0] * Splat<F32>(1 / (kAA * kBB)), a, even_a), b, even_b);
    to[1] = Plus(odd_a * Splat<F32>(a * kA), b * kB, odd_b);
    to[2] = Plus(even_a * Splat<F32>(a * kAA), b * kBB, even_b);
    to[3] = Plus(Plus(sums[5], a * kA * kAA, odd_a), b * kB * kBB, odd_b);
  }

  // One thread's scratch space. A cache line before it holds the number of the band whose pixels
  // are there. Each part has a matrix for each point, with a spare line after each matrix so that
  // they fall in different cache sets.
  struct Parts {
    float *pixels, *weights, *sums;  // pixels has 36 matrices for each piece of the depth
    int64_t pixels_stride, sums_stride, size;
  };
  static constexpr int64_t kWeightsStride = kPieceDepth * kWidth + kLine;

  static int64_t* BandIn(float* scratch) { return reinterpret_cast<int64_t*>(scratch); }

  Parts Space(float* scratch) const {
    const int64_t pixels_stride = bands_.Size(0) * kPieceDepth + kLine;
    const int64_t sums_stride = bands_.Size(0) * kWidth + kLine;
    const int64_t weights = kLine + CeilDiv(depth_, kPieceDepth) * kPoints * pixels_stride;
    const int64_t sums = weights + kPoints * kWeightsStride;
    const auto at = [&](int64_t offset) { return scratch ? scratch + offset : nullptr; };
    return {at(kLine),     at(weights), at(sums),
            pixels_stride, sums_stride, sums + kPoints * sums_stride};
  }

  double Nanoseconds(int64_t tiles) const {
    return kProductNanoseconds * kPoints * kWidth * static_cast<double>(depth_) * (tiles + 4);
  }

  // Each band of tiles transforms all the weights, so bands are as large as the cache allows.
  EvenSplit CutIntoBands() const {
    const int64_t tiles = window_.batch * down_ * across_;
    const int threads = Parallel(tiles * strips_.pieces, Nanoseconds(1)).threads();
    int64_t bands = CeilDiv(tiles, kMaxBand);
    while (bands * strips_.pieces % threads != 0 && tiles / (bands + 1) >= 12) ++bands;
    return {tiles, bands};
  }

  // The first pixel of a tile of the result.
  struct Corner {
    int64_t image, row, column;
  };
  Corner CornerOf(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * kTile, tile % across_ * kTile};
  }

  bool ComputeBlock(int64_t band, int64_t strip, float* scratch) const {
    const Parts space = Space(scratch);
    const int64_t first = bands_.Start(band), tiles = bands_.Size(band);
    if (*BandIn(scratch) != band) {
      for (int64_t t = 0; t < tiles; ++t) {
        TransformPixels(CornerOf(first + t), space.pixels + t * kPieceDepth, space.pixels_stride);
      }
      *BandIn(scratch) = band;
    }

    const int64_t panels = strips_.Size(strip), panel_stride = kTaps * depth_ * kPanelWidth;
    const auto weights_of = [&](int64_t s) {
      return layer_.weights + strips_.Start(s % strips_.pieces) * panel_stride;
    };
    const float* pixels = space.pixels;
    for (int64_t k = 0; k < depth_; k += kPieceDepth) {
      const int64_t depth = Min(kPieceDepth, depth_ - k);
      const float* piece = weights_of(strip) + k * kPanelWidth;
      const float* next = k + depth < depth_ ? piece + depth * kPanelWidth : weights_of(strip + 1);
      for (int64_t p = 0; p < panels; ++p) {
        TransformWeights(piece + p * panel_stride, depth, space.weights + p * depth * kPanelWidth);
      }
      Product product{tiles,   depth, panels * kPanelWidth, nullptr, kPieceDepth, nullptr,
                      nullptr, kWidth};
      product.addend_stride = kWidth;
      for (int point = 0; point < kPoints; ++point, pixels += space.pixels_stride) {
        product.x = pixels;
        product.weights = space.weights + point * kWeightsStride;
        product.y = space.sums + point * space.sums_stride;
        product.addend = k > 0 ? product.y : nullptr;
        // Each product fetches a share of the next piece.
        constexpr int shares = kPoints / kTaps, rows = kPieceDepth / shares;
        const int64_t tap = point / shares, row = point % shares * rows;
        product.next = {next + (tap * depth_ + row) * kPanelWidth, rows, kPanelWidth, panel_stride};
        Multiply(product);
      }
    }

    const int64_t column = strips_.Start(strip) * kPanelWidth;
    const int64_t width = Min(panels * kPanelWidth, layer_.columns - column);
    bool finite = true;
    for (int64_t t = 0; t < tiles; ++t) {
      finite &= FinishTile(CornerOf(first + t), space.sums + t * kWidth, space.sums_stride, column,
                           width);
    }
    return finite;
  }

  // Transforms some rows of a panel.
  void TransformWeights(const float* from, int64_t depth, float* to) const {
    const int64_t tap = depth_ * kPanelWidth;
    for (int64_t at = 0; at < depth * kPanelWidth; at += kLanes<float>) {
      F32 columns[3][kSide];
#pragma GCC unroll 3
      for (int j = 0; j < 3; ++j) {
        const float* top = from + j * tap + at;
        WeightsToPoints(Load(top), Load(top + 3 * tap), Load(top + 6 * tap), columns[j]);
      }
#pragma GCC unroll 6
      for (int i = 0; i < kSide; ++i) {
        F32 row[kSide];
        WeightsToPoints(columns[0][i], columns[1][i], columns[2][i], row);
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) Store(to + (i * kSide + j) * kWeightsStride + at, row[j]);
      }
    }
  }

  void TransformPixels(const Corner& corner, float* to, int64_t stride) const {
    const WindowAxis &rows = window_.rows, &columns = window_.columns;
    const int64_t depth = depth_;
    const float* pixels[kSide][kSide];  // null in the padding
    for (int i = 0; i < kSide; ++i) {
      for (int j = 0; j < kSide; ++j) {
        const int64_t row = rows.Start(corner.row) + i, column = columns.Start(corner.column) + j;
        const bool inside = 0 <= row && row < rows.input && 0 <= column && column < columns.input;
        const int64_t pixel = (corner.image * rows.input + row) * columns.input + column;
        pixels[j][i] = inside ? layer_.x + pixel * depth : nullptr;
      }
    }
    for (int64_t c = 0; c < depth; c += kLanes<float>) {
      const int64_t count = Min<int64_t>(kLanes<float>, depth - c);
      F32 half[kSide][kSide], in[kSide], out[kSide];
#pragma GCC unroll 6
      for (int j = 0; j < kSide; ++j) {
#pragma GCC unroll 6
        for (int i = 0; i < kSide; ++i)
          in[i] = pixels[j][i] ? Load(pixels[j][i] + c, count) : F32{};
        PixelsToPoints(in, half[j]);
      }
      float* point = to + c / kPieceDepth * kPoints * stride + c % kPieceDepth;
#pragma GCC unroll 6
      for (int i = 0; i < kSide; ++i) {
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) in[j] = half[j][i];
        PixelsToPoints(in, out);
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j, point += stride) Store(point, out[j]);
      }
    }
  }

  // Writes some channels of a tile of the result, and says whether their sums were finite.
  bool FinishTile(const Corner& corner, const float* sums, int64_t stride, int64_t column,
                  int64_t width) const {
    const Product layer = layer_;
    const int64_t height = window_.rows.output, length = window_.columns.output;
    const int64_t rows = Min<int64_t>(kTile, height - corner.row);
    const int64_t pixels = Min<int64_t>(kTile, length - corner.column);
    const int64_t first =
        ((corner.image * height + corner.row) * length + corner.column) * layer.y_stride + column;
    const F32 floor = Splat<F32>(IsClamp(layer.activation) ? 0 : -__builtin_inff());
    const F32 ceiling = Splat<F32>(Ceiling(layer.activation));
    F32 zeros = {};  // 0 times anything that is not finite is NaN
    for (int64_t c = 0; c < width; c += kLanes<float>) {
      const int64_t count = Min<int64_t>(kLanes<float>, width - c);
      const F32 bias =
          layer.scalar_bias ? Splat<F32>(*layer.bias) : Load(layer.bias + column + c, count);
      F32 half[kSide][kTile], in[kSide], out[kTile];
#pragma GCC unroll 6
      for (int j = 0; j < kSide; ++j) {
#pragma GCC unroll 6
        for (int i = 0; i < kSide; ++i) in[i] = Load(sums + (i * kSide + j) * stride + c);
        PointsToPixels(in, half[j]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kTile; ++i) {
        if (i >= rows) break;
#pragma GCC unroll 6
        for (int j = 0; j < kSide; ++j) in[j] = half[j][i];
        PointsToPixels(in, out);
        zeros = MulAdd((out[0] + out[1]) + (out[2] + out[3]), F32{}, zeros);
#pragma GCC unroll 4
        for (int j = 0; j < kTile; ++j) {
          if (j >= pixels) break;
          const int64_t at = first + (i * length + j) * layer.y_stride + c;
          F32 value = out[j] + bias;
          if (layer.addend) value += Load(layer.addend + at, count);
          Store(layer.y + at, Min(ceiling, Max(floor, value)), count);
        }
      }
    }
    for (int64_t i = 0, at = first; i < rows; ++i, at += length * layer.y_stride) {
      FinishRows(layer.activation, layer.y + at, layer.residual ? layer.residual + at : nullptr,
                 pixels, width, layer.y_stride);
    }
    return !Any(zeros != F32{});
  }

  const Window& window_;
  const Product& layer_;
  int64_t depth_, across_, down_;  // the channels of x, and an image's tiles each way
  EvenSplit strips_, bands_;       // of panels and of tiles
  Parallel loop_;
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
