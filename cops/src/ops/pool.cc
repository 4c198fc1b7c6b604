#include <float.h>

#include "simd/rows.h"
#include "tf/window.h"

namespace opbridge {
namespace {

// The part of a window that is inside x.
struct Patch {
  const float* corner;
  int64_t height, width;
  int64_t row_step, channels;
};

// y = scale * the result of combining start with each pixel of the patch.
template <class Combine>
OPBRIDGE_INLINE void Reduce(const Patch patch, float start, Combine combine, float scale,
                            float* y) {
  constexpr int lanes = kLanes<float>, ways = 4;
  const auto for_each_pixel = [&](auto visit) {
    for (int64_t i = 0; i < patch.height; ++i) {
      const float* pixel = patch.corner + i * patch.row_step;
      for (int64_t j = 0; j < patch.width; ++j, pixel += patch.channels) visit(pixel);
    }
  };
  int64_t c = 0;
  for (; c + ways * lanes <= patch.channels; c += ways * lanes) {
    F32 results[ways];
#pragma GCC unroll 4
    for (F32& result : results) result = Splat<F32>(start);
    for_each_pixel([&](const float* pixel) {
#pragma GCC unroll 4
      for (int v = 0; v < ways; ++v) results[v] = combine(results[v], Load(pixel + c + v * lanes));
    });
#pragma GCC unroll 4
    for (int v = 0; v < ways; ++v) Store(y + c + v * lanes, results[v] * scale);
  }
  ForEachVector<float>(patch.channels - c, [&](int64_t i, auto... count) {
    F32 result = Splat<F32>(start);
    for_each_pixel(
        [&](const float* pixel) { result = combine(result, Load(pixel + c + i, count...)); });
    Store(y + c + i, result * scale, count...);
  });
}

struct Pool {
  WindowAttrs placing;
  bool mean;
  int64_t taps[2] = {};

  explicit Pool(Attrs& attrs)
      : placing(attrs, /*dilated=*/false), mean(attrs.String("reduction") == "mean") {
    WindowAttrs::Read(attrs, "size", 1, taps);
  }

  // Computes some pixels of a line, which is a row of one of the images.
  void ComputeRun(const float* x, const Window window, int64_t channels, int64_t line,
                  int64_t begin, int64_t end, float* y) const {
    const WindowAxis &rows = window.rows, &columns = window.columns;
    const int64_t row = line % rows.output, top = Max<int64_t>(rows.Start(row), 0);
    const int64_t height = Min(rows.Start(row) + rows.taps, rows.input) - top;
    const int64_t first = (line / rows.output * rows.input + top) * columns.input;
    for (int64_t column = begin; column < end; ++column, y += channels) {
      const int64_t left = Max<int64_t>(columns.Start(column), 0);
      const int64_t width = Min(columns.Start(column) + columns.taps, columns.input) - left;
      Patch patch{};
      patch.channels = channels;
      if (height > 0 && width > 0) {
        patch = {x + (first + left) * channels, height, width, columns.input * channels, channels};
      }
      // Explicit padding is zeros, which count.
      const int64_t inside = patch.height * patch.width;
      const int64_t counted = placing.same() ? inside : rows.taps * columns.taps;
      if (mean) {
        Reduce(patch, 0, [](F32 a, F32 b) { return a + b; }, 1 / static_cast<float>(counted), y);
      } else {
        const auto larger = [](F32 a, F32 b) { return b != b ? b : Max(b, a); };
        Reduce(patch, counted > inside ? 0 : -FLT_MAX, larger, 1, y);
      }
    }
  }

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0);
    if (x.rank() != 4) {
      return context.InvalidArgument(
          "x must have shape [batch, height, width, channels], but has {}", x.shape);
    }
    const int64_t channels = x.shape[3];
    const Window window = placing.Place(context, x.shape, taps[0], taps[1]);
    const auto y = context.Output<float>(0, window.Result(channels));
    if (!context.ok() || y.size() == 0) return;

    const int64_t width = window.columns.output;
    const Parallel loop(y.size() / channels, RowNanoseconds<float>(channels) * taps[0] * taps[1],
                        context.step());
    loop.Run([&](int64_t begin, int64_t end, int) {
      while (begin < end) {
        const int64_t column = begin % width, count = Min(end - begin, width - column);
        ComputeRun(x.data, window, channels, begin / width, column, column + count,
                   &y[begin * channels]);
        begin += count;
      }
    });
  }
};

OPBRIDGE_KERNEL("Opbridge>Pool", (Pool), Type<float>("T"));

}  // namespace
}  // namespace opbridge
