// The result is viewed as [blocks, rows, width]. The axes are grouped so that along the rows, and
// along the width, each input is either contiguous or broadcast.
#include "base/broadcast.h"
#include "simd/clamp.h"
#include "tf/layer.h"

namespace opbridge {
namespace {

constexpr int kInputs = 3;
// How many results are computed at a time. If rows are shorter, a chunk holds several of them.
constexpr int64_t kChunk = 1024;

int64_t SizeFromEnd(const Shape& shape, int i) { return i <= shape.rank() ? shape[-i] : 1; }

// Some adjacent axes of the result, as one.
struct Axis {
  int64_t size = 1;
  bool advances[kInputs] = {};
};

// Merges adjacent axes of the result for as long as every input is broadcast alike along them. It
// starts at axis -next, goes towards the first, and leaves `next` at the first axis that it omits.
Axis Gather(const Shape& result, const Tensor<const float>* inputs, int& next) {
  Axis axis;
  for (; next <= result.rank(); ++next) {
    if (result[-next] == 1) continue;
    for (int i = 0; i < kInputs; ++i) {
      const bool advances = SizeFromEnd(inputs[i].shape, next) != 1;
      if (axis.size > 1 && advances != axis.advances[i]) return axis;
      axis.advances[i] = advances;
    }
    axis.size *= result[-next];
  }
  return axis;
}

// Gives one input's values for a part of a block as a contiguous array, repeating broadcast ones.
class Reader {
 public:
  void Open(const float* block, bool along_rows, bool along_width, int64_t width) {
    block_ = block, along_width_ = along_width;
    row_step_ = !along_rows ? 0 : along_width ? width : 1;
    held_ = nullptr;
  }

  // If rows > 1, they must be whole rows: column is 0, and width is the block's.
  const float* Read(int64_t row, int64_t rows, int64_t column, int64_t width) {
    const float* from = block_ + row * row_step_ + (along_width_ ? column : 0);
    if (along_width_ && (rows == 1 || row_step_ != 0)) return from;
    if (from == held_ && rows * width <= count_) return room_;
    for (int64_t r = 0; r < rows; ++r) {
      float* to = room_ + r * width;
      if (along_width_) {
        memcpy(to, from, width * sizeof(float));
      } else {
        const F32 value = Splat<F32>(from[r * row_step_]);
        for (int64_t c = 0; c < width; c += kLanes<float>) Store(to + c, value);
      }
    }
    held_ = from, count_ = rows * width;
    return room_;
  }

 private:
  alignas(64) float room_[kChunk + kLanes<float>];
  const float *block_, *held_;
  int64_t row_step_, count_;
  bool along_width_;
};

struct ScaleShift {
  LayerActivation activation;
  bool batch_norm;

  explicit ScaleShift(Attrs& attrs)
      : activation(ReadActivation(attrs)), batch_norm(attrs.Bool("batch_norm")) {}

  void Compute(Context& context) const {
    const Tensor<const float> inputs[kInputs] = {context.Input<float>(0), context.Input<float>(1),
                                                 context.Input<float>(2)};
    const Shape &x = inputs[0].shape, &scale = inputs[1].shape, &offset = inputs[2].shape;
    if (batch_norm && (x.rank() < 4 || x.rank() > 5 || scale != Shape{x[-1]})) {
      return context.InvalidArgument(
          "x must have rank 4 or 5, and a channel for each of scale, but they have shapes {} and "
          "{}",
          x, scale);
    }
    Shape shape;
    if (!Broadcast(x, scale, &shape) || !Broadcast(shape, offset, &shape)) {
      return context.InvalidArgument(
          "x, scale and offset must broadcast, but have shapes {}, {} and {}", x, scale, offset);
    }
    // An input of as many elements as the result is not broadcast, so it may be overwritten.
    const auto y = context.Output<float>(0, shape, {0, 2});
    if (!context.ok() || y.size() == 0) return;

    int next = 1;
    const Axis width = Gather(shape, inputs, next), rows = Gather(shape, inputs, next);
    const int64_t height = Max<int64_t>(kChunk / width.size, 1);
    const int64_t across = CeilDiv(width.size, kChunk),
                  chunks = CeilDiv(rows.size, height) * across;
    const int64_t block_size = rows.size * width.size;
    const Clamp clamp(activation);
    const Parallel loop(y.size() / block_size * chunks, 30 + 0.15 * block_size / chunks,
                        context.step());
    loop.Run([&](int64_t begin, int64_t end, int) {
      Reader readers[kInputs];
      for (int64_t item = begin; item < end; ++item) {
        const int64_t start = item / chunks * block_size, chunk = item % chunks;
        const int64_t row = chunk / across * height, column = chunk % across * kChunk;
        const int64_t tall = Min(height, rows.size - row), wide = Min(kChunk, width.size - column);
        const float* values[kInputs];
        for (int i = 0; i < kInputs; ++i) {
          if (item == begin || chunk == 0) {
            readers[i].Open(&inputs[i][BroadcastSource(shape, inputs[i].shape, start)],
                            rows.advances[i], width.advances[i], width.size);
          }
          values[i] = readers[i].Read(row, tall, column, wide);
        }
        float* to = &y[start + row * width.size + column];
        Map([clamp](F32 a, F32 b, F32 c) { return clamp(a * b + c); }, tall * wide, to, values[0],
            values[1], values[2]);
        clamp.Finish(to, tall * wide);
      }
    });
  }
};

OPBRIDGE_KERNEL("Opbridge>ScaleShift", (ScaleShift), Type<float>("T"));

}  // namespace
}  // namespace opbridge
