#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// An input, as rows that go side by side with those of the others.
struct Piece {
  const float* data;
  int64_t width;
};

struct Concat {
  int64_t given_axis;

  explicit Concat(Attrs& attrs) : given_axis(attrs.Int("axis")) {}

  void Compute(Context& context) const {
    const Shape first = context.Input<float>(0).shape;
    const int rank = first.rank(), count = context.inputs();
    if (given_axis < -rank || given_axis >= rank) {
      return context.InvalidArgument("a tensor of shape {} has no axis {}", first, given_axis);
    }
    const int axis = static_cast<int>(given_axis < 0 ? given_axis + rank : given_axis);
    const Shape before = first.Slice(0, axis), after = first.Slice(axis + 1, rank);
    Piece* pieces = context.Scratch<Piece>({count});
    int64_t total = 0;
    for (int i = 0; i < count && context.ok(); ++i) {
      const auto piece = context.Input<float>(i);
      if (piece.rank() != rank || piece.shape.Slice(0, axis) != before ||
          piece.shape.Slice(axis + 1, rank) != after ||
          __builtin_add_overflow(total, piece.shape[axis], &total)) {
        return context.InvalidArgument("shapes {} and {} cannot be joined along axis {}", first,
                                       piece.shape, given_axis);
      }
      pieces[i] = {piece.data, piece.size() == 0 ? 0 : piece.size() / before.size()};
    }
    Shape shape = before;
    shape.Append(total);
    for (int i = 0; i < after.rank(); ++i) shape.Append(after[i]);
    const auto y = context.Output<float>(0, shape);
    if (!context.ok() || y.size() == 0) return;

    const int64_t rows = before.size(), width = y.size() / rows;
    const Parallel loop(rows, count + 2 * RowNanoseconds<float>(width), context.step());
    loop.Run([&](int64_t begin, int64_t end, int) {
      float* to = &y[begin * width];
      for (int64_t row = begin; row < end; ++row) {
        for (int i = 0; i < count; to += pieces[i++].width) {
          const float* from = pieces[i].data + row * pieces[i].width;
          ForEachVector<float>(pieces[i].width, [&](int64_t c, auto... part) {
            Store(to + c, Load(from + c, part...), part...);
          });
        }
      }
    });
  }
};

OPBRIDGE_KERNEL("Opbridge>Concat", (Concat), Type<float>("T"));

}  // namespace
}  // namespace opbridge
