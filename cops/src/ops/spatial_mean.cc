#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Pixels are summed in runs, and then the runs' sums. That shares the work, and keeps errors small.
constexpr int64_t kRunPixels = 64;

// For each image of x, which is [images, pixels, channels], sums each run of some length.
void SumRuns(Context& context, const float* x, int64_t images, int64_t pixels, int64_t channels,
             int64_t length, float scale, float* sums) {
  const int64_t runs = CeilDiv(pixels, length);
  const Parallel loop(images * runs, RowNanoseconds<float>(channels) * length, context.step());
  loop.Run([&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % runs * length;
      const float* run = x + (i / runs * pixels + first) * channels;
      SumRows(sums + i * channels, channels, scale, Min(length, pixels - first),
              [&](int64_t pixel) { return WeightedRow<float>{run + pixel * channels, 1}; });
    }
  });
}

struct SpatialMean {
  int64_t axes;
  bool keep_dims;

  explicit SpatialMean(Attrs& attrs)
      : axes(attrs.Int("axes")), keep_dims(attrs.Bool("keep_dims")) {}

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0);
    if (x.rank() <= axes) {
      return context.InvalidArgument("x must have more than {} dimensions, but has shape {}", axes,
                                     x.shape);
    }
    Shape shape;
    for (int i = 0; i < x.rank(); ++i) {
      const bool reduced = 1 <= i && i <= axes;
      if (keep_dims || !reduced) shape.Append(reduced ? 1 : x.shape[i]);
    }
    const auto y = context.Output<float>(0, shape);
    if (!context.ok() || y.size() == 0) return;
    if (x.size() == 0) return Fill(y.data, y.size(), __builtin_nanf(""));

    const int64_t images = x.shape[0], channels = y.size() / images, pixels = x.size() / y.size();
    const int64_t runs = CeilDiv(pixels, kRunPixels);
    float* sums = context.Scratch<float>({images, runs, channels});
    if (!context.ok()) return;
    SumRuns(context, x.data, images, pixels, channels, kRunPixels, 1, sums);
    SumRuns(context, sums, images, runs, channels, runs, 1 / static_cast<float>(pixels), y.data);
  }
};

OPBRIDGE_KERNEL("Opbridge>SpatialMean", (SpatialMean), Type<float>("T"));

}  // namespace
}  // namespace opbridge
