// The work is done a head and a band of queries at a time. The head's keys and values are packed
// for the matrix kernel, which reads the queries and writes the result in place, whatever their
// layout. So the scratch space grows only with the number of keys.
#include <utility>

#include "base/broadcast.h"
#include "math/exp.h"
#include "simd/matrix.h"
#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

constexpr int kWidth = kLanes<float>;
constexpr float kInfinity = __builtin_inff();

// The most queries in a band.
constexpr int64_t kBandRows = 48;

// With this many queries or fewer, packing costs more than it saves, so each is multiplied alone.
constexpr int64_t kFewQueries = kWidth / 4;

// A tensor seen as [batch, heads, rows, columns]. A dimension that is broadcast has stride 0.
template <class T>
struct Heads {
  T* data;
  int64_t batch_stride, head_stride, row_stride, column_stride;

  // The shape has rank 4, and its middle dimensions are in the order that heads_first says. An
  // element takes up `size` of T.
  Heads(T* elements, const Shape& shape, bool heads_first, int64_t size = 1) : data(elements) {
    const int64_t inner = shape[3] * size, middle = shape[2] * inner, outer = shape[1] * middle;
    const int64_t second = shape[1] == 1 ? 0 : middle, third = shape[2] == 1 ? 0 : inner;
    batch_stride = shape[0] == 1 ? 0 : outer;
    head_stride = heads_first ? second : third;
    row_stride = heads_first ? third : second;
    column_stride = shape[3] == 1 ? 0 : size;
  }

  // The part from one row of one head on.
  Heads At(int64_t batch, int64_t head, int64_t row) const {
    Heads part = *this;
    part.data += batch * batch_stride + head * head_stride + row * row_stride;
    return part;
  }

  T* Row(int64_t row) const { return data + row * row_stride; }
};

// Alternates the lanes of two vectors, from one lane on.
template <int kFirst, int... kLane>
OPBRIDGE_INLINE F32 Interleave(F32 a, F32 b, std::integer_sequence<int, kLane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * kWidth)...);
#else
  return __builtin_shuffle(a, b, I32{(kFirst + kLane / 2 + kLane % 2 * kWidth)...});
#endif
}

OPBRIDGE_INLINE void Transpose(F32 (&square)[kWidth]) {
  constexpr std::make_integer_sequence<int, kWidth> lanes;
#pragma GCC unroll 4
  for (int done = 1; done < kWidth; done *= 2) {
    F32 mixed[kWidth];
#pragma GCC unroll 8
    for (int i = 0; i < kWidth / 2; ++i) {
      mixed[2 * i] = Interleave<0>(square[i], square[i + kWidth / 2], lanes);
      mixed[2 * i + 1] = Interleave<kWidth / 2>(square[i], square[i + kWidth / 2], lanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) square[i] = mixed[i];
  }
}

// Packs the transpose of some rows into panels. The last row is repeated to fill the last panel.
void PackTransposed(float* to, const Heads<const float>& from, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < Panels(rows) * kPanelWidth; r += kWidth) {
    float* panel = to + r / kPanelWidth * columns * kPanelWidth + r % kPanelWidth;
    ForEachVector<float>(columns, [&](int64_t c, auto... count) {
      F32 square[kWidth];
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        square[i] = Load(from.Row(Min(r + i, rows - 1)) + c, count...);
      }
      Transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        if (((i < count) && ...)) Store(panel + (c + i) * kPanelWidth, square[i]);
      }
    });
  }
}

void Pack(float* to, const Heads<const float>& from, int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < Panels(columns) * kPanelWidth; c += kWidth) {
      const int64_t count = Min<int64_t>(kWidth, columns - c);
      Store(to + (c / kPanelWidth * rows + r) * kPanelWidth + c % kPanelWidth,
            count == kWidth ? Load(from.Row(r) + c)
            : count > 0     ? Load(from.Row(r) + c, count)
                            : F32{});
    }
  }
}

template <int kBytes = kVectorBytes>
OPBRIDGE_INLINE float HighestLane(typename VectorOf<float, kBytes>::type v) {
  if constexpr (kBytes == 4 * sizeof(float)) {
    const decltype(v) halves{v[2], v[3], v[0], v[1]};
    v = v > halves ? v : halves;
    const decltype(v) pairs{v[1], v[0], v[3], v[2]};
    return (v > pairs ? v : pairs)[0];
  } else {
    struct Halves {
      typename VectorOf<float, kBytes / 2>::type low, high;
    };
    const auto halves = BitCast<Halves>(v);
    return HighestLane<kBytes / 2>(halves.low > halves.high ? halves.low : halves.high);
  }
}

// A mask of the lanes whose index is below `key`, which may be negative or past the last lane.
OPBRIDGE_INLINE I32 Before(int64_t key) {
  I32 lanes;
#pragma GCC unroll 16
  for (int i = 0; i < kWidth; ++i) lanes[i] = i;
  return lanes < static_cast<int32_t>(Max<int64_t>(0, Min<int64_t>(key, kWidth)));
}

enum class Causal { kNone, kFromFirst, kFromLast };

// How products become scores.
struct Scoring {
  float scale, masked_score;
  bool boolean_mask, zero_masked;
  Causal causal;

  // Turns one query's products with the keys into scores, in place, and returns the highest. A
  // causal mask hides all but the first `seen` keys. Both rows are padded to whole vectors. kPlain
  // says that the mask is a float one to add, and that there is no causal mask.
  template <bool kPlain>
  OPBRIDGE_INLINE float Apply(float* scores, const float* mask, int64_t keys, int64_t seen) const {
    const F32 hidden = Splat<F32>(masked_score), lowest = Splat<F32>(-kInfinity);
    F32 highest = lowest;
    ForEachVector<float>(keys, [&, rule = *this](int64_t s, auto... count) {
      // The product is rounded before the mask is added, as stock ops do. In a row that is wholly
      // masked, that rounding decides the result.
      const F32 masks = Load(mask + s);
      F32 score = Load(scores + s) * rule.scale;
      if (!kPlain && rule.causal == Causal::kFromLast) score = Before(seen - s) ? score : hidden;
      score = kPlain || !rule.boolean_mask ? score + masks : masks != 0 ? score : hidden;
      if (!kPlain && rule.causal == Causal::kFromFirst) score = Before(seen - s) ? score : hidden;
      ((score = Before(count) ? score : lowest), ...);
      Store(scores + s, score);
      highest = Max(score, highest);
    });
    return HighestLane(highest);
  }
};

// Turns a row of scores, in whole vectors, into weights, and returns their sum.
OPBRIDGE_INLINE float Exponentiate(float* scores, int64_t keys, float highest) {
  F32 total{};
#pragma GCC unroll 2
  for (int64_t s = 0; s < keys; s += kWidth) {
    const F32 weight = Exp(Load(scores + s) - highest);
    Store(scores + s, weight);
    total += weight;
  }
  return SumLanes<float>(total);
}

OPBRIDGE_INLINE void Fetch(const float* row, int64_t count) {
  constexpr int kFloatsPerLine = 16;
  for (int64_t c = 0; c < count; c += kFloatsPerLine) {
    __builtin_prefetch(row + c, /*write=*/0, /*locality=*/2);
  }
}

// One thread's scratch space.
struct Workspace {
  float *keys, *values, *mask, *scores;
  // The sources of keys, values and mask, so that the same data is not packed twice in a row.
  const void *keys_from = nullptr, *values_from = nullptr, *mask_from = nullptr;
};

// One call, with checked shapes and at least one key.
struct Problem {
  Heads<const float> query, key, value;
  Heads<const char> mask;  // with strides in bytes
  Heads<float> y;
  int64_t batch, heads, queries, keys, key_size, value_size;
  bool one_query, one_key;  // before a mask stretches them
  Scoring scoring;

  EvenSplit Bands() const { return {queries, CeilDiv(queries, kBandRows)}; }
  // An odd number of cache lines keeps a tile's rows from evicting one another.
  int64_t Stride() const { return (Panels(keys) | 1) * kPanelWidth; }
  int64_t PackedKeyRows() const { return queries > kFewQueries ? key_size : 0; }
  int64_t PackedValueRows() const {
    return queries > kFewQueries ? Panels(value_size) * kPanelWidth : 0;
  }
  int64_t ScratchRows() const { return PackedKeyRows() + PackedValueRows() + 1 + Bands().Size(0); }

  void ComputeBands(int64_t begin, int64_t end, float* scratch) const {
    float* values = scratch + PackedKeyRows() * Stride();
    float* masks = values + PackedValueRows() * Stride();
    Workspace space{scratch, values, masks, masks + Stride()};
    const EvenSplit bands = Bands();
    int64_t b = begin / bands.pieces / heads, h = begin / bands.pieces % heads;
    for (int64_t i = begin, band = begin % bands.pieces; i < end; ++i) {
      const int64_t first = bands.Start(band), rows = bands.Size(band);
      const bool last_head = h + 1 == heads;
      const int64_t next_b = Min(b + last_head, batch - 1), next_h = last_head ? 0 : h + 1;
      const Heads<float> out = y.At(b, h, first);
      Score(space, query.At(b, h, first), key.At(b, h, 0), rows);
      // A head's rows lie too far apart for the hardware prefetcher, so this prefetches the next
      // head's. The lambda must be inlined, since GCC drops a call that does nothing but prefetch.
      Softmax(space, mask.At(b, h, first), first, rows,
              [q = query.At(next_b, next_h, first), k = key.At(next_b, next_h, 0),
               v = value.At(next_b, next_h, 0), &out, first, this](int64_t t)
                  __attribute__((always_inline)) {
                    Fetch(out.Row(t), value_size);
                    Fetch(q.Row(t), key_size);
                    if (first + t >= keys) return;
                    Fetch(k.Row(first + t), key_size);
                    Fetch(v.Row(first + t), value_size);
                  });
      Mix(space, value.At(b, h, 0), out, rows);
      if (++band < bands.pieces) continue;
      band = 0;
      b = next_b;
      h = next_h;
    }
  }

  void Score(Workspace& space, const Heads<const float>& q, const Heads<const float>& k,
             int64_t rows) const {
    if (queries > kFewQueries) {
      if (space.keys_from != k.data) PackTransposed(space.keys, k, keys, key_size);
      space.keys_from = k.data;
      return Multiply({rows, key_size, Panels(keys) * kPanelWidth, q.data, q.row_stride, space.keys,
                       space.scores, Stride()});
    }
    for (int64_t t = 0; t < rows; ++t) {
      float* scores = space.scores + t * Stride();
      Store(scores + (keys - 1) / kWidth * kWidth, F32{});
      for (int64_t s = 0; s < keys; ++s) scores[s] = Dot(q.Row(t), k.Row(s), key_size);
    }
  }

  // Returns a row of the mask as floats, in whole vectors.
  const float* MaskRow(Workspace& space, const char* from) const {
    if (space.mask_from == from) return space.mask;
    space.mask_from = from;
    float* const to = space.mask;
    const int64_t count = keys;
    const auto* numbers = reinterpret_cast<const float*>(from);
    if (mask.column_stride == 0) {
      const F32 all = Splat<F32>(scoring.boolean_mask ? *from : *numbers);
      for (int64_t s = 0; s < count; s += kWidth) Store(to + s, all);
    } else if (scoring.boolean_mask) {
      Store(to + (count - 1) / kWidth * kWidth, F32{});
      for (int64_t s = 0; s < count; ++s) to[s] = from[s];
    } else {
      ForEachVector<float>(
          count, [&](int64_t s, auto... lanes) { Store(to + s, Load(numbers + s, lanes...)); });
    }
    return to;
  }

  // How many keys a causal mask leaves to a query.
  int64_t KeysSeen(int64_t t) const {
    if (scoring.causal != Causal::kFromLast) return t + 1;
    const int64_t later = one_query ? 0 : queries - 1 - t;
    return one_key && later > 0 ? 0 : keys - later;
  }

  // Each of the three passes covers all the rows, so that the latencies of the rows' reductions
  // overlap. The slowest pass, the exponentials, also calls meanwhile(t) for each row t.
  template <class Meanwhile>
  void Softmax(Workspace& space, const Heads<const char>& masks, int64_t first, int64_t rows,
               Meanwhile meanwhile) const {
    const int64_t count = keys, stride = Stride();
    const bool plain = !scoring.boolean_mask && scoring.causal == Causal::kNone;
    float* const scores = space.scores;
    float of_row[kBandRows];
    for (int64_t t = 0; t < rows; ++t) {
      const float* row = MaskRow(space, masks.Row(t));
      of_row[t] = plain
                      ? scoring.Apply<true>(scores + t * stride, row, count, 0)
                      : scoring.Apply<false>(scores + t * stride, row, count, KeysSeen(first + t));
    }
    for (int64_t t = 0; t < rows; ++t) {
      meanwhile(t);
      of_row[t] = 1 / Exponentiate(scores + t * stride, count, of_row[t]);
    }
    for (int64_t t = 0; t < rows; ++t) {
      const float* keep = scoring.zero_masked ? MaskRow(space, masks.Row(t)) : nullptr;
      for (int64_t s = 0; s < count; s += kWidth) {
        const F32 probability = Load(scores + t * stride + s) * of_row[t];
        Store(scores + t * stride + s, !keep                 ? probability
                                       : Load(keep + s) != 0 ? probability
                                                             : F32{});
      }
    }
  }

  void Mix(Workspace& space, const Heads<const float>& v, const Heads<float>& out,
           int64_t rows) const {
    if (queries > kFewQueries) {
      if (space.values_from != v.data) Pack(space.values, v, keys, value_size);
      space.values_from = v.data;
      return Multiply(
          {rows, keys, value_size, space.scores, Stride(), space.values, out.data, out.row_stride});
    }
    for (int64_t t = 0; t < rows; ++t) {
      const float* probabilities = space.scores + t * Stride();
      SumRows(out.Row(t), value_size, 1, keys,
              [&](int64_t s) { return WeightedRow<float>{v.Row(s), probabilities[s]}; });
    }
  }

  void Compute(Context& context) const {
    constexpr int kSoftmaxProducts = 24;  // what a score's softmax costs, in multiplications
    const double nanoseconds = kProductNanoseconds * static_cast<double>(Bands().Size(0) + 4) *
                               Stride() * (key_size + value_size + kSoftmaxProducts);
    const Parallel loop(batch * heads * Bands().pieces, nanoseconds, context.step());
    float* scratch = context.Scratch<float>({loop.threads(), ScratchRows(), Stride()});
    if (!context.ok()) return;
    loop.Run([&](int64_t begin, int64_t end, int thread) {
      ComputeBands(begin, end, scratch + thread * ScratchRows() * Stride());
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

  Scoring scoring;
  bool heads_first, output_heads_first, merge_heads, broadcast_key, broadcast_value;

  explicit Attention(Attrs& attrs)
      : scoring{attrs.Float("scale"), attrs.Float("masked_score"), kBoolean,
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
    // One key is also allowed if the mask has a column for each value: its score is broadcast.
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
    Problem{{query.data, query.shape, heads_first},
            {key.data, key.shape, heads_first},
            {value.data, value.shape, heads_first},
            {reinterpret_cast<const char*>(mask.data), m, true, sizeof(Mask)},
            {y.data, shape, output_heads_first},
            rows[0],
            rows[1],
            rows[2],
            keys,
            k[3],
            v[3],
            q[2] == 1,
            k[2] == 1,
            scoring}
        .Compute(context);
  }
};

OPBRIDGE_KERNEL("Opbridge>Attention", (Attention<float>), Type<float>("T"), Type<float>("Tmask"));
OPBRIDGE_KERNEL("Opbridge>Attention", (Attention<bool>), Type<float>("T"), Type<bool>("Tmask"));

}  // namespace
}  // namespace opbridge
