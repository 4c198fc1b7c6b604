// LSTM and GRU layers. The rows of a batch are independent, so a thread takes a band of them
// through all the steps. It multiplies the inputs of many steps at once, and the state at each
// step.
#pragma once

#include "simd/matrix.h"
#include "simd/rows.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

enum class Cell { kLstm, kGruResetAfter, kGruResetBefore };

constexpr int Gates(Cell cell) { return cell == Cell::kLstm ? 4 : 3; }

// What the layers of one node share.
struct Sequences {
  Cell cell;
  const float* x;
  const bool* mask;  // or null
  int64_t length, depth, steps, mask_length;
  int64_t x_stride, mask_stride;  // between rows of the batch, or 0 to broadcast one row
  bool zero_masked, return_sequences;
  const int32_t* go_on;  // another thread may clear it, to stop the layer

  bool Stopped() const { return __atomic_load_n(go_on, __ATOMIC_RELAXED) != 1; }
};

// A state before the first step. A stride of 0 broadcasts it.
struct FirstState {
  const float* data;
  int64_t row_stride, unit_stride;
};

struct RecurrentLayer {
  int64_t batch, units;
  bool backwards;
  const float *weights, *recurrent_weights, *bias;
  FirstState first_h, first_c;
  float *y, *last_h, *last_c;
  int64_t y_stride;  // from one step to the next
  bool reverses_y;
};

// Which of a band's products may use other threads.
enum class Sharing { kNone, kInputs, kAll };

// Some rows of one layer, on their way through the steps. In scratch space, a gate or a state is
// padded to whole panels.
class Band {
 public:
  // The most rows of a band, and of a product of inputs.
  static constexpr int64_t kMaxRows = 64;

  // How many floats of scratch space a band needs, to multiply a chunk of steps at once.
  static int64_t Space(int64_t rows, int64_t chunk, int64_t depth, int64_t units) {
    const int64_t width = Panels(units) * kPanelWidth, inputs = rows * chunk;
    return (4 + 3 * rows + 4 * inputs) * width + Panels(inputs * depth) * kPanelWidth;
  }

  // `run` is passed to Parallel as its `step`.
  Band(const Sequences& in, const RecurrentLayer& layer, int64_t row, int64_t rows, int64_t chunk,
       float* space, Sharing sharing, int64_t run)
      : in_(in),
        layer_(layer),
        row_(row),
        rows_(rows),
        chunk_(chunk),
        width_(Panels(layer.units) * kPanelWidth),
        stride_(Gates(in.cell) * width_),
        sharing_(sharing),
        run_(run),
        bias_(space),
        h_(bias_ + 4 * width_),
        c_(h_ + rows * width_),
        past_(c_ + rows * width_),
        sums_(past_ + rows * width_),
        inputs_(sums_ + chunk * rows * stride_) {}

  void Run() {
    Spread(bias_, {layer_.bias, layer_.units, 1}, 0, 4);
    Spread(h_, layer_.first_h, row_, rows_);
    if (in_.cell == Cell::kLstm) Spread(c_, layer_.first_c, row_, rows_);
    for (int64_t step = 0; step < in_.steps && !in_.Stopped();) {
      float* sums = sums_;
      for (const int64_t end = MultiplyInputs(step); step < end; ++step) {
        if (AnyLive(step)) {
          Advance(step, sums);
          sums += rows_ * stride_;
        }
        for (int64_t r = 0; r < rows_; ++r)
          shows_[r] = Live(r, step) || (shows_[r] && !in_.zero_masked);
        if (in_.return_sequences) WriteOutputs(in_.steps, step);
      }
    }
    if (!in_.return_sequences) WriteOutputs(1, 0);
    for (int64_t r = 0; r < rows_; ++r) {
      const int64_t at = (row_ + r) * layer_.units;
      CopyRow(layer_.last_h + at, h_ + r * width_, layer_.units);
      if (in_.cell == Cell::kLstm) CopyRow(layer_.last_c + at, c_ + r * width_, layer_.units);
    }
  }

 private:
  void Spread(float* to, const FirstState& from, int64_t row, int64_t rows) const {
    for (int64_t r = row; r < row + rows; ++r) {
      for (int64_t u = 0; u < width_; ++u) {
        *to++ = u < layer_.units ? from.data[r * from.row_stride + u * from.unit_stride] : 0;
      }
    }
  }

  int64_t Place(int64_t step, int64_t length) const {
    return layer_.backwards ? length - 1 - step : step;
  }

  bool Live(int64_t r, int64_t step) const {
    return !in_.mask || in_.mask[(row_ + r) * in_.mask_stride + Place(step, in_.mask_length)];
  }

  bool AnyLive(int64_t step) const {
    for (int64_t r = 0; r < rows_; ++r) {
      if (Live(r, step)) return true;
    }
    return false;
  }

  // With a row or two, the time goes to reading the weights. So the strips are multiplied one at a
  // time, which turns off Multiply's prefetching, and in opposite orders on alternate steps, so
  // that each step starts with the weights that are still in the nearest cache.
  void MultiplyState(const Product& product, int64_t step) const {
    if (sharing_ == Sharing::kAll) return MultiplyInParallel(product, run_);
    if (rows_ > 2) return Multiply(product);
    const int64_t panels = Panels(product.columns), strips = CeilDiv(panels, kStripPanels);
    for (int64_t i = 0; i < strips; ++i) {
      const int64_t column = (step % 2 ? strips - 1 - i : i) * kStripPanels * kPanelWidth;
      Product strip = product;
      strip.columns = Min<int64_t>(kStripPanels * kPanelWidth, product.columns - column);
      strip.weights += column * product.depth;
      strip.y += column;
      if (strip.bias) strip.bias += column;
      if (strip.addend) strip.addend += column;
      Multiply(strip);
    }
  }

  // Starts the sums of the next steps that are not wholly masked, and returns the step after them.
  int64_t MultiplyInputs(int64_t step) const {
    int64_t count = 0;
    for (; step < in_.steps && count < chunk_ * rows_; ++step) {
      if (!AnyLive(step)) continue;
      const float* x = in_.x + Place(step, in_.length) * in_.depth;
      for (int64_t r = row_; r < row_ + rows_; ++r) {
        CopyRow(inputs_ + count++ * in_.depth, x + r * in_.x_stride, in_.depth);
      }
    }
    const Product product{count,          in_.depth, stride_, inputs_, in_.depth,
                          layer_.weights, sums_,     stride_, bias_};
    sharing_ == Sharing::kNone ? Multiply(product) : MultiplyInParallel(product, run_);
    return step;
  }

  // The product of a state and the recurrent weights of some gates, added to their sums.
  Product Recurrent(const float* state, int gate, int gates, float* sums) const {
    const float* weights = layer_.recurrent_weights + gate * width_ * layer_.units;
    Product product{rows_,  layer_.units, gates * width_,       state,
                    width_, weights,      sums + gate * width_, stride_};
    product.addend = product.y;
    product.addend_stride = stride_;
    return product;
  }

  // Calls update(gate, at) for each vector of the rows that are live. gate(i) loads the sum of a
  // gate, and `at` is the vector's place in a state.
  template <class Update>
  OPBRIDGE_INLINE void ForEachLive(int64_t step, const float* sums, Update update) const {
    const int64_t width = width_, units = layer_.units;
    for (int64_t r = 0; r < rows_; ++r, sums += stride_) {
      if (!Live(r, step)) continue;
      for (int64_t u = 0; u < units; u += kLanes<float>) {
        update([&](int gate) { return Load(sums + gate * width + u); }, r * width + u);
      }
    }
  }

  void Advance(int64_t step, float* sums) const {
    float *h = h_, *c = c_, *past = past_;
    const Sigmoid sigmoid;
    const SignedTanh tanh;
    if (in_.cell == Cell::kLstm) {
      MultiplyState(Recurrent(h, 0, 4, sums), step);
      // As two loops, each body is short enough for the CPU to overlap successive iterations.
      ForEachLive(step, sums, [&](auto gate, int64_t at) {
        Store(c + at, MulAdd(sigmoid(gate(1)), Load(c + at), sigmoid(gate(0)) * tanh(gate(2))));
      });
      return ForEachLive(step, sums, [&](auto gate, int64_t at) {
        Store(h + at, sigmoid(gate(3)) * tanh(Load(c + at)));
      });
    }

    MultiplyState(Recurrent(h, 0, 2, sums), step);
    const bool after = in_.cell == Cell::kGruResetAfter;
    Product candidate = Recurrent(h, 2, 1, sums);
    candidate.bias = bias_ + 3 * width_;
    candidate.addend = nullptr;
    candidate.y = past, candidate.y_stride = width_;
    if (!after) {
      CopyRow(c, h, rows_ * width_);  // a GRU has no other use for c
      ForEachLive(step, sums,
                  [&](auto gate, int64_t at) { Store(c + at, sigmoid(gate(1)) * Load(h + at)); });
      candidate.x = c;
    }
    MultiplyState(candidate, step);
    if (after) {
      ForEachLive(step, sums, [&](auto gate, int64_t at) {
        Store(past + at, sigmoid(gate(1)) * Load(past + at));
      });
    }
    ForEachLive(step, sums, [&](auto gate, int64_t at) {
      const F32 update = sigmoid(gate(0));
      Store(h + at, MulAdd(update, Load(h + at), (1 - update) * tanh(gate(2) + Load(past + at))));
    });
  }

  void WriteOutputs(int64_t steps, int64_t step) const {
    const int64_t place = layer_.reverses_y ? steps - 1 - step : step;
    for (int64_t r = 0; r < rows_; ++r) {
      float* y = layer_.y + ((row_ + r) * steps + place) * layer_.y_stride;
      if (shows_[r]) {
        CopyRow(y, h_ + r * width_, layer_.units);
      } else {
        __builtin_memset(y, 0, layer_.units * sizeof(float));
      }
    }
  }

  const Sequences& in_;
  const RecurrentLayer& layer_;
  const int64_t row_, rows_, chunk_, width_, stride_;
  const Sharing sharing_;
  const int64_t run_;
  float *const bias_, *const h_, *const c_, *const past_, *const sums_, *const inputs_;
  bool shows_[kMaxRows] = {};  // whether a row's output is its h, and not zeros
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
