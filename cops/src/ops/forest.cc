// Checks the inputs of Opbridge>Forest, shares its rows among threads, and adds up their leaves.
#include <math.h>

#include <atomic>

#include "ops/forest_block.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Adds the biases and applies the link, in place. A row's sums occupy the end of its outputs.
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

// Adds the leaves of some trees to one row's sum. Like AddRows and Fill, it returns false if a node
// is not a valid leaf, which means that the forest is damaged.
OPBRIDGE_INLINE bool AddTrees(const Forest& forest, const int32_t* nodes, int trees, int stride,
                              float* sum) {
  float total = *sum;
  for (int t = 0; t < trees; ++t, nodes += stride) {
    if (!Within(~*nodes, forest.has.leaves)) return false;
    total += forest.values[~*nodes];
  }
  *sum = total;
  return true;
}

// Adds one tree for some rows.
OPBRIDGE_INLINE bool AddRows(const Forest& forest, const int32_t* nodes, int rows, int64_t width,
                             float* sums) {
  const int64_t leaves = forest.has.leaves, outputs = forest.has.outputs;
  const float* const values = forest.values;
  for (int r = 0; r < rows; ++r, sums += outputs) {
    const int64_t leaf = ~nodes[r];
    if (!Within(leaf, leaves)) return false;
    for (int64_t i = 0; i < width; ++i) sums[i] += values[leaf * width + i];
  }
  return true;
}

// Fills the block's rows of y. The trees are always added in order, so the rounding of a row's sums
// does not depend on the other rows in the batch.
bool Fill(const Forest& forest, const Block& block, float* y) {
  const int64_t outputs = forest.has.outputs, width = forest.has.width;
  const int64_t first = outputs - forest.has.sums;
  const int rows = block.count(), stride = block.stride();
  memset(y, 0, rows * outputs * sizeof *y);
  bool whole = true;
  int64_t turn = first;
  block.ForEachRun([&](int64_t, int trees, const int32_t* nodes) {
    if (forest.has.sums == 1 && trees > rows) {
      for (int r = 0; r < rows; ++r) {
        whole &= AddTrees(forest, nodes + r, trees, stride, y + r * outputs + first);
      }
      return;
    }
    for (int t = 0; t < trees; ++t, nodes += stride) {
      whole &= width == 1 ? AddRows(forest, nodes, rows, 1, y + turn)
                          : AddRows(forest, nodes, rows, width, y + turn);
      turn = turn + width < outputs ? turn + width : first;
    }
  });
  for (int r = 0; r < rows; ++r) ApplyLink(forest, y + r * outputs);
  return whole;
}

bool Fill(const Forest& forest, const Block& block, int32_t* y) {
  bool whole = true;
  block.ForEachRun([&](int64_t first, int trees, const int32_t* nodes) {
    for (int64_t tree = first; tree < first + trees; ++tree, nodes += block.stride()) {
      for (int64_t r = 0; r < block.count(); ++r) {
        whole &= Within(~nodes[r], forest.has.leaves);
        y[r * forest.has.trees + tree] =
            static_cast<int32_t>(int64_t{~nodes[r]} - forest.first_leaves[tree]);
      }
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
  // A kind of feature that the forest does not use may come with any number of rows.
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
        "the row splits of the sets do not fit their items and the {} sets of the forest",
        has.sets);
  }
  return {count, numbers.data, booleans.data, categories.data, items.data, item_splits.data};
}

// Returns log2 of the rows in a block. A larger block makes more use of each tree while that is in
// the cache. But the block's cells must fit in the cache too, and each thread needs a block.
int ShiftFor(const Forest& forest, int64_t rows, int threads) {
  const int64_t least = forest.has.splits > kCachedSplits ? 1 : 64;
  const int64_t wanted = Min(Min<int64_t>(rows, kBlockRows), Max(CeilDiv(rows, threads), least));
  int shift = 0;
  while (1 << shift < wanted &&
         (1 << shift < kFewRows || Block::CellWords(forest, shift) < 1 << 15))
    ++shift;
  return shift;
}

constexpr char kDamagedForest[] = "the tensor of the forest is damaged";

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

    const double row_nanoseconds = static_cast<double>(forest.has.trees) *
                                   Min(forest.has.depth, 16) * (forest.has.depth > 7 ? 4 : 1);
    const int shift = ShiftFor(forest, rows.count, Parallel(rows.count, row_nanoseconds).threads());
    const Parallel parallel(CeilDiv(rows.count, 1 << shift), row_nanoseconds * (1 << shift),
                            context.step());
    const int64_t cell_words = Block::CellWords(forest, shift);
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
