// Following one row down one tree stalls at each split, on a branch that cannot be predicted or a
// load that misses. So a block of rows goes through several trees together, with no such branch.
#include "ops/forest.h"

#include <math.h>

#include <atomic>

#include "simd/vector.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

constexpr int kBlockRows = 64;
// The pairs of a row and a tree that are under way together.
constexpr int kPairs = 512;
// A sweep has four vectors of rows in hand, which hides the latency of each.
constexpr int kSweepVectors = 4, kSweepRows = kSweepVectors * kLanes<int32_t>;

// Some rows, on their way through the trees.
class Block {
 public:
  // `shift` gives the stride of the cells, which is a power of two and holds the rows.
  Block(const Forest& forest, const ForestRows& rows, int64_t first, int shift, int32_t* cells)
      : forest_(forest),
        rows_(rows),
        first_(first),
        count_(static_cast<int>(Min<int64_t>(rows.count - first, 1 << shift))),
        shift_(shift),
        cells_(cells) {
    for (int r = 0; r < count_; ++r) WriteCells(forest, rows, first + r, cells + r, 1 << shift);
  }

  int count() const { return count_; }

  // Calls visit(tree, nodes) for each tree in order, with the node at which each row has ended.
  // That is a leaf unless the forest is damaged.
  template <class Visit>
  void ForEachTree(Visit visit) const {
    int32_t nodes[kPairs];
    for (int64_t tree = 0; tree < forest_.has.trees;) {
      int trees = 1;
      if (IsWorthSweeping(tree)) {
        Sweep(tree, nodes);
      } else {
        trees = static_cast<int>(Min<int64_t>(forest_.has.trees - tree, kPairs >> shift_));
        Walk(tree, trees, nodes);
      }
      for (int t = 0; t < trees; ++t) visit(tree++, nodes + (t << shift_));
    }
  }

 private:
  int64_t SplitsOf(int64_t tree) const {
    return int64_t{forest_.first_leaves[tree + 1]} - forest_.first_leaves[tree] - 1;
  }

  // A step of a walk takes about as long as a sweep does over one split and a vector and a half.
  bool IsWorthSweeping(int64_t tree) const {
    const int64_t splits = SplitsOf(tree), root = forest_.roots[tree];
    if (1 << shift_ < kSweepRows || splits < 1 || root < 0 || root + splits > forest_.has.splits) {
      return false;
    }
    const int64_t vectors = CeilDiv(count_, kSweepRows) * kSweepVectors;
    return 2 * splits * vectors <= 3 * count_ * (64 - __builtin_clzll(splits));
  }

  // Takes each pair down one split in each pass, and keeps a list of those that are not at a leaf.
  void Walk(int64_t first_tree, int trees, int32_t* nodes) const {
    const ForestSplit* const splits = forest_.splits;
    const uint32_t split_count = forest_.has.splits;
    const int64_t columns = forest_.columns(), stride = 1 << shift_;
    uint16_t going[kPairs];
    int64_t left = 0;
    for (int t = 0; t < trees; ++t) {
      const int32_t root = forest_.roots[first_tree + t];
      for (int pair = t << shift_, end = pair + count_; pair < end; ++pair) {
        nodes[pair] = root, going[left] = static_cast<uint16_t>(pair);
        left += root >= 0;
      }
    }
    // The limit ends a cycle.
    for (int32_t depth = Min(forest_.has.depth, forest_.has.splits); depth > 0 && left; --depth) {
      const uint16_t* const end = going + left;
      left = 0;
      for (const uint16_t* next = going; next < end; ++next) {
        const int64_t pair = *next, row = pair & (stride - 1);
        const uint32_t at = nodes[pair];
        if (at >= split_count) return;
        const ForestSplit& split = splits[at];
        int32_t node;
        if (__builtin_expect(Within(split.column, columns), true)) {
          const int32_t* cell = cells_ + 2 * stride * split.column + row;
          node = split.next[(split.test & cell[0]) <= cell[stride]];
        } else {
          node = FollowRecord(forest_, rows_, first_ + row, split);
        }
        nodes[pair] = node, going[left] = static_cast<uint16_t>(pair);
        left += node >= 0;
      }
    }
  }

  // Tries every split of a small tree on whole vectors of rows, and moves the rows that are there.
  void Sweep(int64_t tree, int32_t* nodes) const {
    constexpr int kStep = kLanes<int32_t>;
    const int32_t root = forest_.roots[tree], end = static_cast<int32_t>(root + SplitsOf(tree));
    const int64_t columns = forest_.columns(), stride = 1 << shift_;
    for (int first = 0; first < count_; first += kSweepRows) {
      I32 at[kSweepVectors];
      for (I32& lanes : at) lanes = I32{} + root;
      for (int32_t i = root; i < end; ++i) {
        const ForestSplit split = forest_.splits[i];
        if (__builtin_expect(Within(split.column, columns), true)) {
          const int32_t* cells = cells_ + 2 * stride * split.column + first;
          const I32 failing = I32{} + split.next[0], passing = I32{} + split.next[1];
#pragma GCC unroll 4
          for (int v = 0; v < kSweepVectors; ++v) {
            const I32 mask = Load(cells + v * kStep), key = Load(cells + stride + v * kStep);
            at[v] = at[v] == i ? ((mask & split.test) > key ? failing : passing) : at[v];
          }
          continue;
        }
        uint64_t here = 0;
#pragma GCC unroll 4
        for (int v = 0; v < kSweepVectors; ++v) {
          here |= LaneBits(at[v] == i) << (v * kStep);
          Store(nodes + first + v * kStep, at[v]);
        }
        for (; here; here &= here - 1) {
          const int row = first + __builtin_ctzll(here);
          if (row < count_) nodes[row] = FollowRecord(forest_, rows_, first_ + row, split);
        }
#pragma GCC unroll 4
        for (int v = 0; v < kSweepVectors; ++v) at[v] = Load(nodes + first + v * kStep);
      }
#pragma GCC unroll 4
      for (int v = 0; v < kSweepVectors; ++v) Store(nodes + first + v * kStep, at[v]);
    }
  }

  const Forest& forest_;
  const ForestRows& rows_;
  const int64_t first_;
  const int count_, shift_;
  const int32_t* const cells_;
};

// Turns a row's sums, which are the last of its outputs, into those.
void ApplyLink(const Forest& forest, float* outputs) {
  const int32_t count = forest.has.sums;
  float* const sums = outputs + (forest.has.outputs - count);
  float largest = -INFINITY, total = 0;
  for (int32_t i = 0; i < count; ++i) largest = Max(largest, sums[i] += forest.biases[i]);
  for (float* x = sums; x < sums + count; ++x) {
    if (forest.has.link == kSigmoid) *x = 1 / (1 + expf(-*x));
    if (forest.has.link == kSoftmax) total += * x = expf(*x - largest);
    if (forest.has.link == kExp) *x = expf(*x < -19 ? -19 : *x > 19 ? 19 : *x);
    if (forest.has.link == kShare) *x = *x < 0 ? 0 : *x > 1 ? 1 : *x;
  }
  for (int32_t i = 0; i < count && forest.has.link == kSoftmax; ++i) sums[i] /= total;
  if (sums != outputs) outputs[0] = 1 - outputs[1];
}

// Each of these fills the block's rows of y, and says whether all of them came to leaves.
// The trees are added in order, so a row's result does not depend on the others.
bool Fill(const Forest& forest, const Block& block, float* y) {
  const int64_t outputs = forest.has.outputs, width = forest.has.width, leaves = forest.has.leaves;
  const int64_t first = outputs - forest.has.sums, rows = block.count();
  const float* const values = forest.values;
  memset(y, 0, rows * outputs * sizeof *y);
  bool whole = true;
  int64_t turn = first;
  block.ForEachTree([&](int64_t, const int32_t* nodes) {
    float* sums = y + turn;
    for (int r = 0; r < rows; ++r, sums += outputs) {
      const int64_t leaf = ~nodes[r];
      if (!Within(leaf, leaves)) {
        whole = false;
      } else if (width == 1) {
        *sums += values[leaf];
      } else {
        for (int64_t i = 0; i < width; ++i) sums[i] += values[leaf * width + i];
      }
    }
    turn = turn + width < outputs ? turn + width : first;
  });
  for (int r = 0; r < rows; ++r) ApplyLink(forest, y + r * outputs);
  return whole;
}

bool Fill(const Forest& forest, const Block& block, int32_t* y) {
  bool whole = true;
  block.ForEachTree([&](int64_t tree, const int32_t* nodes) {
    for (int64_t r = 0; r < block.count(); ++r) {
      whole &= Within(~nodes[r], forest.has.leaves);
      y[r * forest.has.trees + tree] =
          static_cast<int32_t>(int64_t{~nodes[r]} - forest.first_leaves[tree]);
    }
  });
  return whole;
}

bool SetsFit(int64_t sets, int64_t rows, int64_t items, const Tensor<const int64_t>& item_splits,
             const Tensor<const int64_t>& set_splits) {
  if (item_splits.size() < 1 || (item_splits.size() - 1) % sets != 0 ||
      (item_splits.size() - 1) / sets != rows) {
    return false;
  }
  for (int64_t r = 0; r <= rows; ++r) {
    if (set_splits.data[r] != r * sets) return false;
  }
  for (const int64_t* at = item_splits.data; at < item_splits.data + rows * sets; ++at) {
    if (at[0] < 0 || at[0] > at[1] || at[1] > items) return false;
  }
  return true;
}

ForestRows ReadRows(Context& context, const ForestHeader& has) {
  const auto numbers = context.Input<float>(0), booleans = context.Input<float>(1);
  const auto categories = context.Input<int32_t>(2), items = context.Input<int32_t>(3);
  const auto item_splits = context.Input<int64_t>(4), set_splits = context.Input<int64_t>(5);
  if (numbers.rank() != 2 || booleans.rank() != 2 || categories.rank() != 2 || items.rank() != 1 ||
      item_splits.rank() != 1 || set_splits.rank() != 1) {
    context.InvalidArgument("the features must be matrices, and the parts of the sets vectors");
    return {};
  }
  const Shape wanted{has.numerical, has.boolean, has.categorical};
  const Shape widths{numbers.shape[1], booleans.shape[1], categories.shape[1]};
  if (widths != wanted) {
    context.InvalidArgument(
        "the forest takes {} numerical, boolean and categorical features, but is given {}", wanted,
        widths);
    return {};
  }
  // Those that the forest lacks may come with any number of rows.
  const Shape given{has.numerical ? numbers.shape[0] : 0, has.boolean ? booleans.shape[0] : 0,
                    has.categorical ? categories.shape[0] : 0,
                    has.sets ? set_splits.size() - 1 : 0};
  const int64_t count = Max(Max(Max(given[0], given[1]), given[2]), given[3]);
  for (int i = 0; i < 4; ++i) {
    if ((i < 3 ? wanted[i] : has.sets) > 0 && given[i] != count) {
      context.InvalidArgument(
          "the numerical, boolean, categorical and set features differ in their numbers of rows: "
          "{}",
          given);
      return {};
    }
  }
  if (has.sets > 0 && !SetsFit(has.sets, count, items.size(), item_splits, set_splits)) {
    context.InvalidArgument(
        "the row splits of the sets do not fit their items and the forest's {} sets", has.sets);
  }
  return {count, numbers.data, booleans.data, categories.data, items.data, item_splits.data};
}

constexpr char kDamagedForest[] = "the forest's tensor is damaged";

void WriteLabels(Context& context, const Forest& forest, int64_t count) {
  const Tensor<String> labels = context.Output<String>(1, {count});
  for (int64_t i = 0, start = 0; i < count && context.ok(); start = forest.label_ends[i++]) {
    const int64_t end = forest.label_ends[i];
    if (end < start || end > forest.has.label_bytes) return context.InvalidArgument(kDamagedForest);
    char* text = labels.data[i].Make(end - start);
    if (!text) return context.Fail(TF_RESOURCE_EXHAUSTED, Message("out of memory for a label"));
    for (int64_t b = start; b < end; ++b) *text++ = static_cast<char>(forest.label_bytes[b]);
  }
}

template <class T>
struct ForestKernel {
  static constexpr bool kPredicts = std::is_same_v<T, float>;
  int64_t outputs;

  explicit ForestKernel(Attrs& attrs) : outputs(attrs.Int("outputs")) {}

  void Compute(Context& context) const {
    Forest forest;
    if (!forest.Read(context.Input<int32_t>(6))) return context.InvalidArgument(kDamagedForest);
    if (kPredicts && forest.has.outputs != outputs) {
      return context.InvalidArgument("the forest has {} outputs, but its node expects {}",
                                     forest.has.outputs, outputs);
    }
    const ForestRows rows = ReadRows(context, forest.has);
    if (!context.ok()) return;
    const int64_t width = kPredicts ? outputs : forest.has.trees;
    const Tensor<T> y = context.Output<T>(0, {rows.count, width});
    WriteLabels(context, forest, kPredicts ? outputs : 0);
    if (!context.ok() || y.size() == 0) return;

    int shift = 0;
    while (1 << shift < Min<int64_t>(rows.count, kBlockRows)) ++shift;
    const double steps = static_cast<double>(forest.has.trees) * Min(forest.has.depth, 16);
    const Parallel parallel(CeilDiv(rows.count, 1 << shift), steps * (1 << shift) / 2,
                            context.step());
    const int64_t cell_words = (2 * forest.columns()) << shift;
    int32_t* const cells = context.Scratch<int32_t>({parallel.threads(), cell_words});
    if (!context.ok()) return;
    std::atomic<bool> damaged{false};
    parallel.Run([&](int64_t begin, int64_t end, int thread) {
      for (int64_t first = begin << shift; first < end << shift; first += 1 << shift) {
        const Block block(forest, rows, first, shift, cells + thread * cell_words);
        if (!Fill(forest, block, y.data + first * width)) damaged = true;
      }
    });
    if (damaged) context.InvalidArgument(kDamagedForest);
  }
};

OPBRIDGE_KERNEL("Opbridge>Forest", (ForestKernel<float>), Type<float>("T"));
OPBRIDGE_KERNEL("Opbridge>Forest", (ForestKernel<int32_t>), Type<int32_t>("T"));

}  // namespace
}  // namespace opbridge
