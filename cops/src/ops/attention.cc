// The work is done a head and a panel of queries at a time, with a query in each lane. The keys and
// values are then the left factors of both products, and are read in place whatever their layout;
// the softmax needs no sums across lanes; and the scratch space is a panel as long as the keys.
#include "base/broadcast.h"
#include "math/exp.h"
#include "simd/rows.h"
#include "simd/tile.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

constexpr int kPanelVectors = 2, kPanelQueries = kPanelVectors * kLanes<float>;
constexpr int kTileRows = kTileRegisters > 16 ? 8 : kTileRegisters / kPanelVectors;

// So few queries would leave most lanes idle, and are multiplied one at a time.
constexpr int kFewQueries = kLanes<float> / 4;

// A tensor seen as [batch, heads, rows, columns]. A dimension that is broadcast has stride 0.
template <class T>
struct Heads {
  T* data;
  int64_t batch_stride, head_stride, row_stride, column_stride;

  // The shape has rank 4, and its middle dimensions are in the order that heads_first says.
  Heads(T* elements, const Shape& shape, bool heads_first) : data(elements) {
    const int64_t inner = shape[3], middle = shape[2] * inner, outer = shape[1] * middle;
    const int64_t second = shape[1] == 1 ? 0 : middle, third = shape[2] == 1 ? 0 : inner;
    batch_stride = shape[0] == 1 ? 0 : outer;
    head_stride = heads_first ? second : third;
    row_stride = heads_first ? third : second;
    column_stride = inner == 1 ? 0 : 1;
  }

  // The part from one row of one head on.
  Heads At(int64_t batch, int64_t head, int64_t row) const {
    Heads part = *this;
    part.data += batch * batch_stride + head * head_stride + row * row_stride;
    return part;
  }

  T* Row(int64_t row) const { return data + row * row_stride; }
};

// Some queries, side by side: a matrix with a column for each, in rows of whole vectors.
struct Panel {
  int64_t queries;
  int width;

  explicit Panel(int64_t count)
      : queries(count), width(count > kLanes<float> ? kPanelQueries : kLanes<float>) {}

  // Transposes the first rows of a head into a panel. Spare lanes repeat the last query.
  template <class T>
  void Gather(float* panel, const Heads<const T>& from, int64_t columns) const {
    const int64_t distinct = from.row_stride == 0 ? 1 : queries;
    for (int64_t c = 0; c < columns; ++c, panel += width) {
      const T* column = from.data + c * from.column_stride;
      const F32 last = Splat<F32>(column[(distinct - 1) * from.row_stride]);
      for (int lane = 0; lane < width; lane += kLanes<float>) Store(panel + lane, last);
      for (int64_t q = 0; q < distinct - 1; ++q) panel[q] = column[q * from.row_stride];
    }
  }

  void Scatter(const Heads<float>& to, const float* panel, int64_t columns) const {
    for (int64_t q = 0; q < queries; ++q) {
      for (int64_t c = 0; c < columns; ++c) to.Row(q)[c] = panel[c * width + q];
    }
  }

  // product = left * right. The product needs room for whole tiles of rows.
  void Multiply(float* product, const LeftFactor& left, const float* right, int64_t depth) const {
    if (width == kPanelQueries) return MultiplyVectors<kPanelVectors>(product, left, right, depth);
    MultiplyVectors<1>(product, left, right, depth);
  }

  template <int kVectors>
  __attribute__((noinline)) static void MultiplyVectors(float* product, const LeftFactor left,
                                                        const float* right, int64_t depth) {
    constexpr int kWidth = kVectors * kLanes<float>;
    const auto tile_at = [&](int64_t r, int64_t k) {
      return left.data + r * left.row_stride + k * left.column_stride;
    };
    for (int64_t k = 0; k == 0 || k < depth; k += kRunLength) {
      for (int64_t r = 0; r < left.rows; r += kTileRows) {
        const float* next = r + kTileRows < left.rows ? tile_at(r + kTileRows, k)
                            : k + kRunLength < depth  ? tile_at(0, k + kRunLength)
                                                      : left.data;
        const auto run = [&](int64_t i, F32* row) {
          // A diagonal through the next tile meets each of its cache lines, in either layout.
          __builtin_prefetch(next + (i & 7) * left.row_stride + i * left.column_stride, 0, 2);
#pragma GCC unroll 2
          for (int v = 0; v < kVectors; ++v) {
            row[v] = Load(right + (k + i) * kWidth + v * kLanes<float>);
          }
        };
        MultiplyTile<kTileRows, kVectors>(
            {tile_at(r, k), left.rows - r, left.row_stride, left.column_stride}, run,
            Min<int64_t>(kRunLength, depth - k), k > 0, product + r * kWidth);
      }
    }
  }
};

enum class Causal { kNone, kFromFirst, kFromLast };

// Turns scores into probabilities.
struct Softmax {
  float scale, masked_score;
  bool boolean_mask, zero_masked;
  Causal causal;

  // Works on one vector of queries, for which each key's scores and mask lie `stride` apart. Each
  // query sees as many keys as `seen` says.
  void operator()(float* scores, const float* mask, int64_t keys, int stride, I32 seen) const {
    const Softmax rule = *this;  // the stores below cannot change a copy
    const int64_t end = keys * stride;
    const F32 hidden = Splat<F32>(masked_score);
    F32 highest = Splat<F32>(-__builtin_inff());
    for (int64_t i = 0; i < end; i += stride) {
      // The product is rounded before the mask is added, as stock ops do. In a row that is wholly
      // masked, that rounding decides the result.
      const F32 masks = Load(mask + i);
      F32 score = Load(scores + i) * rule.scale;
      if (rule.causal == Causal::kFromLast) score = seen > 0 ? score : hidden;
      score = !rule.boolean_mask ? score + masks : masks != 0 ? score : hidden;
      if (rule.causal == Causal::kFromFirst) score = seen > 0 ? score : hidden;
      if (rule.causal != Causal::kNone) seen -= 1;
      Store(scores + i, score);
      highest = Max(score, highest);
    }

    F32 total{};
    for (int64_t begin = 0; begin < end; begin += kRunLength * stride) {
      F32 run{};
      for (int64_t i = begin; i < Min(end, begin + kRunLength * stride); i += stride) {
        const F32 weight = Exp(Load(scores + i) - highest);
        Store(scores + i, weight);
        run += weight;
      }
      total += run;
    }

    const F32 reciprocal = 1 / total;
    for (int64_t i = 0; i < end; i += stride) {
      const F32 probability = Load(scores + i) * reciprocal;
      Store(scores + i, !rule.zero_masked     ? probability
                        : Load(mask + i) != 0 ? probability
                                              : F32{});
    }
  }
};

// One call, with checked shapes and at least one key.
template <class Mask>
struct Problem {
  Heads<const float> query, key, value;
  Heads<const Mask> mask;
  Heads<float> y;
  int64_t batch, heads, queries, keys, key_size, value_size;
  bool one_query, one_key;
  Softmax softmax;

  // The rows of a thread's scratch space: for the mask, the scores, and the queries or results.
  int64_t ScoreRows() const { return keys + kTileRows; }
  int64_t ScratchRows() const { return keys + ScoreRows() + Max(key_size, value_size + kTileRows); }

  // Heads come last in the order of the panels, since they mostly share their mask.
  void ComputePanels(int64_t begin, int64_t end, float* scratch) const {
    const int64_t panels = CeilDiv(queries, kPanelQueries);
    float *masks = scratch, *scores = masks + keys * kPanelQueries;
    float* features = scores + ScoreRows() * kPanelQueries;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t b = i / heads / panels, first = i / heads % panels * kPanelQueries,
                    h = i % heads;
      const Panel panel(Min<int64_t>(kPanelQueries, queries - first));
      if (i == begin || h == 0 || mask.head_stride != 0)
        panel.Gather(masks, mask.At(b, h, first), keys);
      Score(panel, query.At(b, h, first), key.At(b, h, 0), features, scores);
      for (int lane = 0; lane < panel.width; lane += kLanes<float>) {
        softmax(scores + lane, masks + lane, keys, panel.width, KeysSeen(first + lane));
      }
      Mix(panel, scores, value.At(b, h, 0), features, y.At(b, h, first));
    }
  }

  // How many keys a causal mask leaves to each query from one on.
  I32 KeysSeen(int64_t first) const {
    I32 seen{};
    for (int lane = 0; softmax.causal != Causal::kNone && lane < kLanes<float>; ++lane) {
      int64_t count = first + lane + 1;
      if (softmax.causal == Causal::kFromLast) {
        // This comes before a mask can stretch one query, or one key, to many.
        const int64_t later = one_query ? 0 : Max<int64_t>(queries - count, 0);
        count = one_key && later > 0 ? 0 : keys - later;
      }
      seen[lane] = static_cast<int32_t>(Min<int64_t>(Max<int64_t>(count, 0), INT32_MAX));
    }
    return seen;
  }

  void Score(const Panel& panel, const Heads<const float>& q, const Heads<const float>& k,
             float* features, float* scores) const {
    if (queries > kFewQueries) {
      panel.Gather(features, q, key_size);
      return panel.Multiply(scores, {k.data, keys, k.row_stride, 1}, features, key_size);
    }
    for (int64_t s = 0; s < keys; ++s, scores += panel.width) {
      Store(scores, F32{});
      for (int64_t t = 0; t < queries; ++t) scores[t] = Dot(q.Row(t), k.Row(s), key_size);
    }
  }

  void Mix(const Panel& panel, const float* probabilities, const Heads<const float>& v,
           float* features, const Heads<float>& out) const {
    if (queries > kFewQueries) {
      panel.Multiply(features, {v.data, value_size, 1, v.row_stride}, probabilities, keys);
      return panel.Scatter(out, features, value_size);
    }
    for (int64_t t = 0; t < queries; ++t) {
      SumRows(out.Row(t), value_size, 1, keys, [&](int64_t s) {
        return WeightedRow<float>{v.Row(s), probabilities[s * panel.width + t]};
      });
    }
  }

  void Compute(Context& context) const {
    constexpr int kSoftmaxProducts = 24;  // what a score's softmax costs, in multiplications
    const double nanoseconds = kProductNanoseconds * Panel(queries).width * keys *
                               (key_size + value_size + kSoftmaxProducts);
    const Parallel loop(batch * CeilDiv(queries, kPanelQueries) * heads, nanoseconds,
                        context.step());
    float* scratch = context.Scratch<float>({loop.threads(), ScratchRows(), kPanelQueries});
    if (!context.ok()) return;
    loop.Run([&](int64_t begin, int64_t end, int thread) {
      ComputePanels(begin, end, scratch + thread * ScratchRows() * kPanelQueries);
    });
  }
};

// Swaps the middle dimensions of a shape of rank 4, unless the heads come first already.
Shape WithHeadsFirst(const Shape& shape, bool heads_first) {
  return heads_first ? shape : Shape{shape[0], shape[2], shape[1], shape[3]};
}

Causal ReadCausal(Attrs& attrs) {
  const Keyword name = attrs.String("causal");
  if (name == "from_first") return Causal::kFromFirst;
  return name == "from_last" ? Causal::kFromLast : Causal::kNone;
}

template <class Mask>
struct Attention {
  static constexpr bool kBoolean = std::is_same_v<Mask, bool>;

  Softmax softmax;
  bool heads_first, output_heads_first, merge_heads, broadcast_key, broadcast_value;

  explicit Attention(Attrs& attrs)
      : softmax{attrs.Float("scale"), attrs.Float("masked_score"), kBoolean,
                kBoolean && attrs.Bool("zero_masked"), ReadCausal(attrs)},
        heads_first(attrs.String("layout") == "BNTH"),
        output_heads_first(attrs.String("output_layout") == "BNTH"),
        merge_heads(attrs.String("output_layout") == "BTF"),
        broadcast_key(attrs.Bool("broadcast_key")),
        broadcast_value(attrs.Bool("broadcast_value")) {}

  void Compute(Context& context) const {
    const auto query = context.Input<float>(0), key = context.Input<float>(1);
    const auto value = context.Input<float>(2);
    const auto mask = context.Input<Mask>(3);
    if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 || mask.rank() > 4) {
      return context.InvalidArgument(
          "query, key and value must have rank 4 and mask at most 4, but they have shapes {}, {}, "
          "{} and {}",
          query.shape, key.shape, value.shape, mask.shape);
    }
    const Shape q = WithHeadsFirst(query.shape, heads_first);
    const Shape k = WithHeadsFirst(key.shape, heads_first);
    const Shape v = WithHeadsFirst(value.shape, heads_first);
    Shape m;
    for (int i = 4; i > 0; --i) m.Append(i <= mask.rank() ? mask.shape[-i] : 1);

    const int64_t keys = v[2];
    Shape scored, rows;  // batch, heads, queries
    // A mask may stretch the score of one key over all the values.
    const bool length_fits = k[2] == keys || (k[2] == 1 && m[3] == keys);
    if (q[3] != k[3] || !length_fits || !Broadcast(q.Slice(0, 3), {k[0], k[1], 1}, &scored) ||
        !Broadcast(scored, {v[0], v[1], 1}, &rows)) {
      return context.InvalidArgument(
          "query and key must have one head size, key and value one length, and all three a batch "
          "and heads that broadcast, but they have shapes {}, {} and {}",
          query.shape, key.shape, value.shape);
    }
    if ((m[3] != 1 && m[3] != keys) || !Broadcast(rows, m.Slice(0, 3), &rows)) {
      return context.InvalidArgument(
          "mask must broadcast against the scores, {}, and add no keys, but has shape {}",
          Shape(rows).Append(keys), mask.shape);
    }
    const auto require_same = [&](const char* name, const Shape& got, const Shape& want) {
      if (got[0] == want[0] && got[1] == want[1]) return;
      context.InvalidArgument("{} must have the batch and heads {}, but has {}", name,
                              want.Slice(0, 2), got.Slice(0, 2));
    };
    Broadcast(scored, m.Slice(0, 3), &scored);
    if (!broadcast_key) require_same("key", k, q);
    if (!broadcast_value) require_same("value", v, scored);

    const Shape shape = WithHeadsFirst(Shape(rows).Append(v[3]), output_heads_first);
    const Shape merged = shape.Slice(2, 4);
    if (merge_heads && merged.size() < 0) {
      return context.InvalidArgument("a tensor of shape {} is too large", merged);
    }
    const auto y =
        context.Output<float>(0, merge_heads ? shape.Slice(0, 2).Append(merged.size()) : shape);
    if (!context.ok() || y.size() == 0) return;
    if (keys == 0) return Fill(y.data, y.size(), 0);
    Problem<Mask>{{query.data, query.shape, heads_first},
                  {key.data, key.shape, heads_first},
                  {value.data, value.shape, heads_first},
                  {mask.data, m, true},
                  {y.data, shape, output_heads_first},
                  rows[0],
                  rows[1],
                  rows[2],
                  keys,
                  k[3],
                  v[3],
                  q[2] == 1,
                  k[2] == 1,
                  softmax}
        .Compute(context);
  }
};

OPBRIDGE_KERNEL("Opbridge>Attention", (Attention<float>), Type<float>("T"), Type<float>("Tmask"));
OPBRIDGE_KERNEL("Opbridge>Attention", (Attention<bool>), Type<float>("T"), Type<bool>("Tmask"));

}  // namespace
}  // namespace opbridge
