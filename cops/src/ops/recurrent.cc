// LSTM and GRU: the checks, and the sharing of layers and rows among threads.
#include "simd/recurrence.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

constexpr char kStopped[] = "the layer was told to stop";

// Fewer rows than this are no faster, since the time goes to reading the weights.
constexpr int64_t kFewRows = 4;

// More recurrent weights than this do not stay in one core's cache.
constexpr int64_t kCachedWeights = (512 << 10) / sizeof(float);

void ComputeLayers(Context& context, const Sequences& in, const RecurrentLayer* layers,
                   int64_t count) {
  int64_t batch = 0, units = 0;
  for (int64_t i = 0; i < count; ++i) {
    batch = Max(batch, layers[i].batch), units = Max(units, layers[i].units);
  }
  if (batch == 0) return;
  const int64_t columns = Gates(in.cell) * units;
  const auto column_nanoseconds = [](int64_t rows, int64_t depth) {
    return kProductNanoseconds * static_cast<double>(rows + 3) * static_cast<double>(depth + 32);
  };
  const auto band_nanoseconds = [&](int64_t rows) {
    return column_nanoseconds(rows, in.depth + units) * columns * static_cast<double>(in.steps);
  };

  // If each thread takes its own band of rows, threads never wait for one another, but each reads
  // all the weights. So for a large layer, the threads instead split every product between them.
  int64_t bands = CeilDiv(batch, Band::kMaxRows);
  const int step_threads =
      Parallel(columns, column_nanoseconds(CeilDiv(batch, bands), units)).threads();
  Sharing sharing = Sharing::kAll;
  if (columns * units <= kCachedWeights || step_threads <= count * bands) {
    const int threads =
        Parallel(count * CeilDiv(batch, kFewRows), band_nanoseconds(kFewRows)).threads();
    bands =
        Min(CeilDiv(CeilDiv(count * bands, threads) * threads, count), CeilDiv(batch, kFewRows));
    sharing = count * bands == 1 ? Sharing::kInputs : Sharing::kNone;
  }

  const int64_t rows = CeilDiv(batch, bands), chunk = Min(in.steps, Band::kMaxRows / rows);
  const int64_t size = Band::Space(rows, chunk, in.depth, units);
  const Parallel loop(count * bands, sharing == Sharing::kNone ? band_nanoseconds(rows) : 0,
                      context.step());
  float* space = context.Scratch<float>({loop.threads(), size});
  if (!context.ok()) return;
  const int64_t run = context.step();
  loop.Run([&](int64_t begin, int64_t end, int thread) {
    for (int64_t item = begin; item < end; ++item) {
      const RecurrentLayer& layer = layers[item / bands];
      const int64_t row = item % bands * rows;
      if (row >= layer.batch) continue;
      Band(in, layer, row, Min(rows, layer.batch - row), chunk, space + thread * size, sharing, run)
          .Run();
    }
  });
}

// Broadcasts a layer's batch with an input's. `fits` says whether the rest of its shape is right.
void TakeBatch(Errors& errors, RecurrentLayer& layer, const char* name, const Shape& shape,
               bool fits) {
  const int64_t batch = shape.rank() == 2 ? shape[0] : 1;
  if (!fits || (batch != layer.batch && batch != 1 && layer.batch != 1)) {
    return errors.InvalidArgument("{} must suit a state of shape {}, but has shape {}", name,
                                  Shape{layer.batch, layer.units}, shape);
  }
  if (batch != 1) layer.batch = batch;
}

FirstState AsState(const Tensor<const float>& state) {
  const int64_t units = state.rank() > 0 ? state.shape[-1] : 1;
  return {state.data, state.rank() == 2 && state.shape[0] != 1 ? units : 0, units != 1};
}

template <bool kIsLstm>
struct Recurrent {
  Cell cell = Cell::kLstm;
  int count, y_count;
  Shape backwards;
  bool masked, zero_masked, return_sequences, needs_a_step;
  int64_t steps, batch;

  explicit Recurrent(Attrs& attrs)
      : count(static_cast<int>(attrs.Int("N"))),
        y_count(static_cast<int>(attrs.Int("M"))),
        backwards(attrs.Ints("backwards")),
        masked(attrs.String("masking") != "none"),
        zero_masked(attrs.String("masking") == "zero"),
        return_sequences(attrs.Bool("return_sequences")),
        needs_a_step(attrs.Bool("needs_a_step")),
        steps(attrs.Int("steps")),
        batch(attrs.Int("batch")) {
    if (!kIsLstm) cell = attrs.Bool("reset_after") ? Cell::kGruResetAfter : Cell::kGruResetBefore;
    if (backwards.rank() != count || (y_count != count && y_count != 1)) {
      attrs.InvalidArgument(
          "backwards must have {} values, and M be that or 1, but they are {} and {}", count,
          backwards, y_count);
    }
  }

  void CheckSequences(Errors& errors, const Shape& x, const Shape& mask) const {
    if (x.rank() != 3) {
      return errors.InvalidArgument("x must have shape [batch, steps, depth], but has {}", x);
    }
    if (batch >= 0 && x[0] != batch) {
      errors.InvalidArgument("x must have a batch of {}, but has shape {}", batch, x);
    }
    if (const int64_t least = Max<int64_t>(steps, needs_a_step); x[1] < least) {
      errors.InvalidArgument("x must have at least {} steps, but has shape {}", least, x);
    }
    if (const int64_t least = steps > 0 ? steps : x[1];
        masked && (mask.rank() != 2 || mask[1] < least)) {
      errors.InvalidArgument("mask must be a matrix with at least {} columns, but has shape {}",
                             least, mask);
    }
  }

  // Checks a layer's inputs, and makes its last states.
  RecurrentLayer ReadLayer(Context& context, int index, const Sequences& in, int64_t x_batch,
                           const Shape& mask) const {
    const auto input = [&](int list) { return context.Input<float>(3 + list * count + index); };
    const auto weights = input(0), recurrent = input(1), bias = input(2), h = input(3);
    const int64_t units = bias.rank() == 2 ? bias.shape[1] : 0;
    if (bias.size() == 0 || weights.size() == 0 || bias.shape != Shape{4, units} ||
        weights.shape != Shape{Gates(cell) * Panels(units), in.depth, kPanelWidth} ||
        recurrent.shape != Shape{weights.shape[0], units, kPanelWidth}) {
      context.InvalidArgument(
          "weights, recurrent_weights and bias must have shapes [panels, {}, 16], "
          "[panels, units, 16] and [4, units], but have {}, {} and {}",
          in.depth, weights.shape, recurrent.shape, bias.shape);
    }
    RecurrentLayer layer{};
    layer.batch = x_batch, layer.units = units, layer.backwards = backwards[index] != 0;
    layer.weights = weights.data, layer.recurrent_weights = recurrent.data, layer.bias = bias.data;
    if (masked) TakeBatch(context, layer, "mask", mask, true);
    TakeBatch(context, layer, "h", h.shape, h.rank() == 2 && h.shape[1] == units);
    layer.first_h = AsState(h);
    if (kIsLstm) {
      const auto c = input(4);
      TakeBatch(context, layer, "c", c.shape,
                c.rank() == 0 || (c.rank() <= 2 && (c.shape[-1] == 1 || c.shape[-1] == units)));
      layer.first_c = AsState(c);
    }

    const Shape state{layer.batch, units};
    layer.last_h = context.Output<float>(y_count + index, state).data;
    if (kIsLstm) layer.last_c = context.Output<float>(y_count + count + index, state).data;
    return layer;
  }

  // Makes the y that some layers share.
  void MakeY(Context& context, int index, int64_t length, RecurrentLayer* layers,
             int sharing) const {
    const int64_t rows = layers[0].batch;
    int64_t width = 0;
    for (int i = 0; i < sharing; ++i) {
      if (layers[i].batch != rows) {
        context.InvalidArgument("joined layers must have one batch, but have {} and {}", rows,
                                layers[i].batch);
      }
      width += layers[i].units;
    }
    const auto y = context.Output<float>(
        index, return_sequences ? Shape{rows, length, width} : Shape{rows, width});
    if (!context.ok() || y.size() == 0) return;
    float* part = y.data;
    for (int i = 0; i < sharing; part += layers[i++].units) {
      layers[i].y = part, layers[i].y_stride = width;
      layers[i].reverses_y = sharing > 1 && layers[i].backwards;
    }
  }

  void Compute(Context& context) const {
    const auto x = context.Input<float>(0);
    const auto mask = context.Input<bool>(1);
    const auto go_on = context.Input<int32_t>(2);
    if (go_on.shape != Shape{1}) context.InvalidArgument(kStopped);
    CheckSequences(context, x.shape, mask.shape);
    RecurrentLayer* layers = context.Scratch<RecurrentLayer>({count});
    if (!context.ok()) return;

    Sequences in{};
    in.go_on = go_on.data;
    in.cell = cell, in.zero_masked = zero_masked, in.return_sequences = return_sequences;
    in.x = x.data, in.length = x.shape[1], in.depth = x.shape[2];
    in.steps = steps > 0 ? steps : in.length;
    in.x_stride = x.shape[0] > 1 ? x.size() / x.shape[0] : 0;
    if (masked) {
      in.mask = mask.data, in.mask_length = mask.shape[1];
      in.mask_stride = mask.shape[0] > 1 ? in.mask_length : 0;
    }
    for (int i = 0; i < count; ++i) layers[i] = ReadLayer(context, i, in, x.shape[0], mask.shape);
    for (int i = 0; i < y_count && context.ok(); ++i) {
      MakeY(context, i, in.steps, layers + i, count / y_count);
    }
    if (context.ok()) ComputeLayers(context, in, layers, count);
    if (in.Stopped()) context.InvalidArgument(kStopped);
  }
};

OPBRIDGE_KERNEL("Opbridge>LSTM", (Recurrent<true>), Type<float>("T"));
OPBRIDGE_KERNEL("Opbridge>GRU", (Recurrent<false>), Type<float>("T"));

}  // namespace
}  // namespace opbridge
