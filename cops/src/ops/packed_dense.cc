#include "base/huge_pages.h"
#include "simd/matrix.h"
#include "tf/layer.h"

namespace opbridge {
namespace {

struct PackedDense {
  Shape units;
  int64_t parts;
  LayerActivation activation;
  HugePages pages;

  explicit PackedDense(Attrs& attrs)
      : units(attrs.Ints("units")), parts(attrs.Int("parts")), activation(ReadActivation(attrs)) {
    if (units.size() < 0 || units.size() > INT32_MAX) {
      attrs.InvalidArgument("units must be a shape of at most {} elements, but is {}", INT32_MAX,
                            units);
    }
  }

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0), weights = context.Input<float>(1);
    const auto bias = context.Input<float>(2);
    const int64_t columns = units.size(), panels = Panels(columns);
    if (x.rank() < 1 || weights.shape != Shape{parts * panels, x.shape[-1], kPanelWidth}) {
      return context.InvalidArgument(
          "x and weights must have shapes [..., K] and [{}, K, 16], but have {} and {}",
          parts * panels, x.shape, weights.shape);
    }
    RequireScalarOr(context, "bias", bias.shape, {parts * columns});
    Shape shape = x.shape.Slice(0, -1);
    for (int i = 0; i < units.rank(); ++i) shape.Append(units[i]);
    float** y = context.Scratch<float*>({parts});
    for (int part = 0; part < parts && context.ok(); ++part) {
      y[part] = context.Output<float>(part, shape).data;
    }
    if (!context.ok() || shape.size() == 0) return;

    pages.Gather(weights.data, weights.size() * sizeof(float));
    const int64_t rows = shape.size() / columns, depth = x.shape[-1];
    const bool scalar_bias = bias.rank() == 0;
    Blocks(parts, rows, depth, columns, context.step()).Run([&](const Block& block, int) {
      const int64_t part = block.product;
      Multiply(block.Of({rows, depth, columns, x.data, depth,
                         weights.data + part * panels * depth * kPanelWidth, y[part], columns,
                         bias.data + (scalar_bias ? 0 : part * columns), scalar_bias, activation}));
    });
  }
};

OPBRIDGE_KERNEL("Opbridge>PackedDense", (PackedDense), Type<float>("T"));

}  // namespace
}  // namespace opbridge
