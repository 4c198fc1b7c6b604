// The weights are packed a small piece at a time, just before each piece is used. No packed copy
// outlives the call, since it would go stale if the weights' variable were assigned.
#include "simd/matrix.h"
#include "simd/rows.h"
#include "tf/layer.h"

namespace opbridge {
namespace {

constexpr int64_t kPieceWidth = kStripPanels * kPanelWidth;

// A product whose weights are not packed, but are a plain matrix of [depth, columns].
struct Layer {
  Product whole;

  // Copies some rows of the weights, from a column on.
  void Pack(int64_t k, int64_t depth, int64_t column, int64_t width, float* piece) const {
    const float* from = whole.weights + k * whole.columns + column;
    const int64_t stride = whole.columns, panel_stride = depth * kPanelWidth;
    const int64_t full = width / kPanelWidth, rest = width % kPanelWidth;
    if (rest > 0) memset(piece + full * panel_stride, 0, panel_stride * sizeof(float));
    for (int64_t row = 0; row < depth; ++row, from += stride, piece += kPanelWidth) {
#pragma GCC unroll 4
      for (int64_t p = 0; p < kStripPanels; ++p) {
        if (p == full) break;
        ForEachVector<float>(kPanelWidth, [&](int64_t c, auto...) {
          Store(piece + p * panel_stride + c, Load(from + p * kPanelWidth + c));
        });
      }
      ForEachVector<float>(rest, [&](int64_t c, auto... count) {
        Store(piece + full * panel_stride + c, Load(from + full * kPanelWidth + c, count...));
      });
    }
  }

  Upcoming PieceAt(int64_t k, int64_t column) const {
    if (whole.depth == 0) return {};
    return {whole.weights + k * whole.columns + (column < whole.columns ? column : 0),
            Min<int64_t>(kRunLength, whole.depth - k), whole.columns, kPanelWidth};
  }

  // Computes a block that is at most a piece wide.
  void ComputeStrip(const Block& block) const {
    alignas(64) float piece[kRunLength * kPieceWidth];
    const int64_t column = block.panel * kPanelWidth;
    Product run = block.Of(whole);
    run.weights = piece;
    int64_t k = 0;
    do {  // runs even for depth 0, since y must still be written
      run.depth = Min<int64_t>(kRunLength, whole.depth - k);
      Pack(k, run.depth, column, run.columns, piece);
      k += run.depth;
      const bool last = k == whole.depth;
      run.activation = last ? whole.activation : LayerActivation::kNone;
      run.next = last ? PieceAt(0, column + run.columns) : PieceAt(k, column);
      Multiply(run);
      run.x += run.depth;
      run.bias = nullptr;
      run.scalar_bias = false;
      run.addend = run.y;
      run.addend_stride = run.y_stride;
    } while (k < whole.depth);
  }

  void Compute(int64_t step) const {
    Blocks(1, whole.rows, whole.depth, whole.columns, step).Run([&](const Block& block, int) {
      const EvenSplit strips = CutIntoStrips(block.rows, block.panels);
      for (int64_t s = 0; s < strips.pieces; ++s) {
        ComputeStrip({0, block.row, block.rows, block.panel + strips.Start(s), strips.Size(s), 0});
      }
    });
  }
};

struct Dense {
  LayerActivation activation;

  explicit Dense(Attrs& attrs) : activation(ReadActivation(attrs)) {}

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0), weights = context.Input<float>(1);
    const auto bias = context.Input<float>(2);
    if (x.rank() < 1 || weights.rank() < 2 || x.shape[-1] != weights.shape[0]) {
      return context.InvalidArgument(
          "x and weights must have shapes [..., K] and [K, N, ...], but have {} and {}", x.shape,
          weights.shape);
    }
    const Shape batch = x.shape.Slice(0, -1), units = weights.shape.Slice(1, weights.rank());
    RequireScalarOr(context, "bias", bias.shape, units);
    Shape shape = batch;
    for (int i = 0; i < units.rank(); ++i) shape.Append(units[i]);
    const auto y = context.Output<float>(0, shape);
    if (!context.ok() || y.size() == 0) return;
    const int64_t depth = x.shape[-1], columns = units.size();
    const Layer layer{{batch.size(), depth, columns, x.data, depth, weights.data, y.data, columns,
                       bias.data, bias.rank() == 0, activation}};
    layer.Compute(context.step());
  }
};

OPBRIDGE_KERNEL("Opbridge>Dense", (Dense), Type<float>("T"));

}  // namespace
}  // namespace opbridge
