// Following one row down one tree stalls at each split, on a branch that cannot be predicted or a
// load that misses. So a block of rows goes through the trees together, a vector at a time, in one
// of two ways. A walk moves many pairs of a row and a tree down one level at a time, gathering each
// pair's split. A sweep, for small trees, applies each split of one tree to all the rows in turn.
#pragma once

#include "ops/forest.h"
#include "simd/gather.h"

namespace opbridge {
namespace {

using U32 = Vec<uint32_t>;

constexpr int kStep = kLanes<int32_t>;
constexpr int kBlockRows = 256;
// How many pairs of a row and a tree one walk handles.
constexpr int kPairs = 512;
// In a forest with more splits than this, a walk prefetches the next splits.
constexpr int kCachedSplits = 1 << 15;
// The fewest rows in a sweep.
constexpr int kFewRows = 16;

OPBRIDGE_INLINE I32 Lanes() {
  I32 lanes{};
  for (int lane = 0; lane < kStep; ++lane) lanes[lane] = lane;
  return lanes;
}

// The index, or the last if it is out of range.
OPBRIDGE_INLINE I32 AtMost(I32 index, int32_t last) {
  return BitCast<I32>(Min(BitCast<U32>(index), U32{} + static_cast<uint32_t>(last)));
}

// Shifts each code's bit, in the bitmap's word that holds it, into the sign bit.
OPBRIDGE_INLINE I32 ToSign(I32 words, I32 codes) {
  return BitCast<I32>(BitCast<U32>(words) << BitCast<U32>(~codes & 31));
}

// Looks up the bits of a vector of codes.
class Bitmap {
 public:
  Bitmap(const int32_t* words, int64_t count)
      : words_(words), count_(count), first_(Load(words, Min<int64_t>(count, kStep))) {}

  // Returns each code's bit in the sign bit. The result for a code past the end means nothing.
  OPBRIDGE_INLINE I32 Signs(I32 codes) const {
    const I32 places = codes >> 5;
    I32 words = Permute(first_, places);
    if (__builtin_expect(count_ > kStep, false)) words = Further(places, words);
    return ToSign(words, codes);
  }

 private:
  OPBRIDGE_INLINE I32 Further(I32 places, I32 words) const {
    if (count_ > 4 * kStep) return Gather(words_, AtMost(places, static_cast<int32_t>(count_ - 1)));
    for (int32_t from = kStep; from < count_; from += kStep) {
      const I32 more = Load(words_ + from, Min<int64_t>(count_ - from, kStep));
      words = places >= from ? Permute(more, places) : words;
    }
    return words;
  }

  const int32_t* const words_;
  const int64_t count_;
  const I32 first_;
};

// Some rows, on their way through the trees.
class Block {
 public:
  // A column of cells is 1 << shift words long, which is also the most rows that the block takes.
  Block(const Forest& forest, const ForestRows& rows, int64_t first, int shift, int32_t* cells)
      : forest_(forest),
        rows_(rows),
        first_(first),
        count_(static_cast<int>(Min<int64_t>(rows.count - first, 1 << shift))),
        shift_(shift),
        cells_(cells) {
    for (int r = 0; r < count_; ++r) WriteCells(forest, rows, first + r, cells + r, 1 << shift);
  }

  // The room for the cells, with a spare column for the splits that look at none.
  static int64_t CellWords(const Forest& forest, int shift) {
    return (forest.columns() + 1) << shift;
  }

  int count() const { return count_; }
  int stride() const { return 1 << shift_; }

  // Calls visit(first, trees, nodes) for each run of trees, in order. The node at which row r has
  // ended in tree first + t is nodes[t * stride() + r]. It is a leaf unless the forest is damaged.
  template <class Visit>
  void ForEachRun(Visit visit) const {
    int32_t nodes[kPairs];
    for (int64_t tree = 0; tree < forest_.has.trees;) {
      int trees = 1;
      if (IsWorthSweeping(tree)) {
        for (int first = 0; first < count_;) first += SweepSome(tree, first, nodes);
      } else {
        trees = static_cast<int>(Min<int64_t>(forest_.has.trees - tree, kPairs >> shift_));
        Walk(tree, trees, nodes);
      }
      visit(tree, trees, nodes);
      tree += trees;
    }
  }

 private:
  int64_t SplitsOf(int64_t tree) const {
    return int64_t{forest_.first_leaves[tree + 1]} - forest_.first_leaves[tree] - 1;
  }

  // Estimates whether a sweep is faster than a walk. Moving one row down one level in a walk takes
  // about as long as applying one split to three vectors in a sweep. In a sweep, a split costs at
  // least as much as five vectors, however few the rows.
  bool IsWorthSweeping(int64_t tree) const {
    const int64_t splits = SplitsOf(tree), root = forest_.roots[tree];
    if (!kPermutes || 1 << shift_ < kFewRows || splits < 1 || root < 0 ||
        root + splits > forest_.has.splits) {
      return false;
    }
    const int64_t vectors = Max<int64_t>(5, CeilDiv(count_, kStep));
    return splits * vectors <= 3 * count_ * (64 - __builtin_clzll(splits));
  }

  // Sweeps some rows from `first` on, and returns how many. Each split costs one branch that is
  // hard to predict, whatever the number of rows, so it takes as many as it can.
  int SweepSome(int64_t tree, int first, int32_t* nodes) const {
    const int left = count_ - first;
    if (left > 4 * kStep && left > 32) return Sweep<8 * kStep>(tree, first, nodes);
    return left > 32 ? Sweep<64>(tree, first, nodes) : Sweep<kFewRows>(tree, first, nodes);
  }

  // Takes all the pairs down a level at a time, and now and then drops those that are at a leaf.
  void Walk(int64_t first_tree, int trees, int32_t* nodes) const {
    int32_t at[kPairs + kStep], pairs[kPairs + kStep];
    int count = trees << shift_;
    for (int i = 0; i < count; i += kStep) {
      const I32 pair = Lanes() + i;
      const I32 root = Gather(forest_.roots + first_tree, AtMost(pair >> shift_, trees - 1));
      Store(pairs + i, pair), Store(at + i, (pair & (stride() - 1)) < count_ ? root : -1);
    }
    // The limit on levels ends the loop even if a damaged forest has a cycle.
    for (int32_t levels = Min(forest_.has.depth, forest_.has.splits); levels > 0; --levels) {
      Store(at + count, I32{} - 1), Store(pairs + count, I32{});
      const int going = Descend(at, pairs, count);
      if (going == 0) break;
      if (3 * going > 2 * count || levels == 1) continue;
      int kept = 0;
      for (int i = 0; i < count; ++i) {
        const int32_t node = at[i], pair = pairs[i];
        nodes[pair] = at[kept] = node, pairs[kept] = pair;
        kept += node >= 0;
      }
      count = kept;
    }
    for (int i = 0; i < count; ++i) nodes[pairs[i]] = at[i];
  }

  // Moves each pair down one level, and returns how many are still at a split. A pair that is
  // already at a leaf reads the last split, to avoid a branch, but does not move.
  int Descend(int32_t* at, const int32_t* pairs, int count) const {
    const int32_t* const splits = &forest_.splits->test;
    const int32_t last_split = forest_.has.splits - 1, last_test = forest_.has.tests - 1;
    const int32_t keys = static_cast<int32_t>(forest_.keys());
    const int32_t columns = static_cast<int32_t>(forest_.columns());
    const int shift = shift_;
    I32 going{};
    for (int i = 0; i < count; i += kStep) {
      const I32 node = Load(at + i), row = Load(pairs + i) & ((1 << shift) - 1);
      const I32 index = AtMost(node, last_split);
      I32 split[4];
      GatherRecords(splits, index, split);
      const I32 test = split[0], column = AtMost(split[1], columns);
      const I32 cell = Gather(cells_, (column << shift) + row);
      I32 passes = cell >= test;
      if (columns > keys) {
        const I32 is_code = column >= keys;
        const I32 place = BitCast<I32>(BitCast<U32>(test) + BitCast<U32>(cell >> 5)) & is_code;
        passes =
            is_code ? ToSign(Gather(forest_.tests, AtMost(place, last_test)), cell) < 0 : passes;
      }
      const I32 moves = node == index;
      I32 next = moves ? (passes ? split[3] : split[2]) : node;
      const uint64_t lanes = LaneBits(moves & (column == columns));
      if (lanes) next = FollowRecords(lanes, row, node, next);
      Store(at + i, next);
      going -= next >= 0;
      for (int lane = 0; lane < kStep && last_split > kCachedSplits; ++lane) {
        __builtin_prefetch(forest_.splits + Min<uint32_t>(at[i + lane], last_split));
      }
    }
    int total = 0;
    for (int lane = 0; lane < kStep; ++lane) total += going[lane];
    return total;
  }

  // Applies each split of a small tree to whole vectors of rows, and moves the rows that are at
  // that split. One pass is enough, since a split comes after its parent.
  template <int kRows>
  int Sweep(int64_t tree, int first, int32_t* nodes) const {
    constexpr int kVectors = kRows / kStep;
    const int32_t root = forest_.roots[tree], end = static_cast<int32_t>(root + SplitsOf(tree));
    const int64_t keys = forest_.keys(), columns = forest_.columns();
    I32 at[kVectors];
    const auto each = [](auto step) __attribute__((always_inline)) {
#pragma GCC unroll 16
      for (int v = 0; v < kVectors; ++v) step(v);
    };
    each([&](int v) { at[v] = I32{} + root; });
    for (int32_t i = root; i < end; ++i) {
      const ForestSplit split = forest_.splits[i];
      const auto cells = [&](int v) {
        return Load(cells_ + (int64_t{split.column} << shift_) + first + v * kStep);
      };
      const I32 failing = I32{} + split.next[0], passing = I32{} + split.next[1];
      if (Within(split.column, keys)) {
        each([&](int v) {
          at[v] = at[v] == i ? (cells(v) < split.test ? failing : passing) : at[v];
        });
      } else if (Within(split.column, columns)) {
        const Bitmap bitmap = BitmapOf(split);
        each([&](int v) {
          at[v] = at[v] == i ? (bitmap.Signs(cells(v)) < 0 ? passing : failing) : at[v];
        });
      } else {
        each([&](int v) {
          const int row = first + v * kStep;
          const uint64_t lanes = LaneBits(at[v] == i);
          if (lanes) at[v] = FollowRecords(lanes, Lanes() + row, at[v], at[v]);
        });
      }
    }
    each([&](int v) { Store(nodes + first + v * kStep, at[v]); });
    return kRows;
  }

  // Returns `next`, with a new node for some lanes, which are at splits that look at no cell.
  __attribute__((noinline)) I32 FollowRecords(uint64_t lanes, I32 rows, I32 at, I32 next) const {
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctzll(lanes);
      if (rows[lane] >= count_) break;
      next[lane] = FollowRecord(forest_, rows_, first_ + rows[lane], forest_.splits[at[lane]]);
    }
    return next;
  }

  // Returns the bitmap of a split that tests a code, cut short if it would run past the tests.
  Bitmap BitmapOf(const ForestSplit& split) const {
    const int64_t feature = split.column - forest_.keys() - forest_.has.boolean;
    const int64_t words = feature < 0 ? 1 : (forest_.categories[feature] + int64_t{2}) / 32 + 1;
    const int64_t place = Min<uint32_t>(split.test, forest_.has.tests - 1);
    return Bitmap(forest_.tests + place, Max<int64_t>(Min(words, forest_.has.tests - place), 1));
  }

  const Forest& forest_;
  const ForestRows& rows_;
  const int64_t first_;
  const int count_, shift_;
  const int32_t* const cells_;
};

}  // namespace
}  // namespace opbridge
