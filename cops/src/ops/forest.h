// A forest's tensor, and the rows that go through it. internal/op/forest/layout.go has the layout.
// The tensor may come from anywhere and is too large to check at each call, so each index that is
// read from it is checked where it is used.
#pragma once

#include "math/scalar.h"
#include "tf/context.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

enum Link : int32_t { kIdentity, kSigmoid, kSoftmax, kExp, kShare };

struct ForestHeader {
  int32_t size, numerical, boolean, categorical, sets, trees, splits, leaves, depth, width, sums;
  int32_t link, outputs, tests, label_bytes, spare;
};

struct ForestSplit {
  int32_t test, column, next[2];
};

// Says whether 0 <= index < count.
OPBRIDGE_INLINE bool Within(int64_t index, int64_t count) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(count);
}

struct Forest {
  static constexpr int64_t kMostColumns = 1 << 24;

  ForestHeader has;
  const ForestSplit* splits;
  const int32_t *roots, *first_leaves, *categories, *tests, *label_ends, *label_bytes;
  const float *biases, *values;

  // How many columns of cells hold keys, and how many columns there are in all.
  int64_t keys() const { return 2 * int64_t{has.numerical}; }
  int64_t columns() const { return keys() + has.boolean + has.categorical; }

  // Says whether the header fits the tensor.
  bool Read(const Tensor<const int32_t>& words) {
    int64_t used = sizeof has / sizeof(int32_t);
    if (words.rank() != 1 || words.size() < used || words.size() > INT32_MAX) return false;
    for (int i = 0; i < used; ++i) {
      if (words.data[i] < 0) return false;
    }
    memcpy(&has, words.data, sizeof has);
    const auto take = [&](int64_t count) {
      used += count;
      return used <= words.size() ? words.data + (used - count) : nullptr;
    };
    splits = reinterpret_cast<const ForestSplit*>(take(4 * int64_t{has.splits}));
    roots = take(has.trees);
    first_leaves = take(has.trees + int64_t{1});
    categories = take(int64_t{has.categorical} + has.sets);
    biases = reinterpret_cast<const float*>(take(has.sums));
    values = reinterpret_cast<const float*>(take(int64_t{has.leaves} * has.width));
    tests = take(has.tests);
    label_ends = take(has.outputs);
    label_bytes = take(has.label_bytes);
    return used == words.size() && columns() <= kMostColumns && has.tests > 0 && has.width > 0 &&
           has.sums > 0 && has.sums % has.width == 0 && has.link <= kShare &&
           (has.outputs == has.sums || (has.outputs == 2 && has.sums == 1));
  }
};

struct ForestRows {
  int64_t count;
  const float *numbers, *booleans;
  const int32_t *categories, *items;
  const int64_t* item_splits;
};

constexpr int32_t kInfinityBits = 0x7f800000;

OPBRIDGE_INLINE bool IsMissing(float x) {
  return (BitCast<int32_t>(x) & INT32_MAX) > kInfinityBits;
}

// An integer that sorts as the number does. Denormals are zero.
OPBRIDGE_INLINE int32_t KeyOf(float x) {
  const int32_t bits = BitCast<int32_t>(x), sign = bits >> 31;
  const int32_t magnitude = bits & kInfinityBits ? bits & INT32_MAX : 0;
  return (magnitude ^ sign) - sign;
}

constexpr int32_t kGapCode = 0, kMissingCode = 1;

OPBRIDGE_INLINE int32_t CodeOf(int32_t value, int32_t categories) {
  return (value >= -1 && value < categories ? Min(value, INT32_MAX - 2) : 0) + 2;
}

// Writes a row's cells, which lie `stride` apart.
inline void WriteCells(const Forest& forest, const ForestRows& rows, int64_t row, int32_t* cells,
                       int64_t stride) {
  const ForestHeader has = forest.has;
  for (int64_t i = 0; i < has.numerical; ++i, cells += stride) {
    const float x = rows.numbers[row * has.numerical + i];
    cells[0] = IsMissing(x) ? INT32_MIN : KeyOf(x);
    cells[has.numerical * stride] = IsMissing(x) ? INT32_MAX : KeyOf(x);
  }
  cells += has.numerical * stride;
  for (int64_t i = 0; i < has.boolean; ++i, cells += stride) {
    const float x = rows.booleans[row * has.boolean + i];
    *cells = IsMissing(x) ? 0 : KeyOf(x) == 0 ? 1 : x < 0.5f ? 2 : 3;
  }
  for (int64_t i = 0; i < has.categorical; ++i, cells += stride) {
    *cells = CodeOf(rows.categories[row * has.categorical + i], forest.categories[i]);
  }
}

// Tests a code's bit. A word past the end of the tests is read from their last word instead.
OPBRIDGE_INLINE bool HasBit(const int32_t* tests, uint64_t last, uint32_t bitmap, uint32_t code) {
  return tests[Min(uint64_t{bitmap} + code / 32, last)] >> code % 32 & 1;
}

// The outcome of a split that tests a record (a set or an oblique split), and not a cell.
enum Outcome { kFails, kPasses, kDamaged };

inline Outcome AnyAmong(const Forest& forest, const ForestRows& rows, int64_t row, int64_t set,
                        int32_t place) {
  const ForestHeader& has = forest.has;
  if (set >= has.sets || !Within(place, has.tests)) return kDamaged;
  const int32_t categories = forest.categories[has.categorical + set];
  const auto listed = [&](int32_t code) {
    return HasBit(forest.tests, has.tests - 1, place + 1, code);
  };
  const int64_t* bounds = rows.item_splits + row * has.sets + set;
  const bool only_rising = forest.tests[place];
  int32_t least = 0;
  for (int64_t i = bounds[0]; i < bounds[1]; ++i) {
    const int32_t code = CodeOf(rows.items[i], categories);
    if (code == kMissingCode && i == bounds[0]) return listed(code) ? kPasses : kFails;
    if (code >= least && listed(code == kMissingCode ? kGapCode : code)) return kPasses;
    if (only_rising) least = Max(least, code);
  }
  return kFails;
}

// Adds the terms in order and without fused multiply-adds, since rounding can decide a split.
inline Outcome Oblique(const Forest& forest, const ForestRows& rows, int64_t row, int64_t place) {
  const ForestHeader& has = forest.has;
  if (!Within(place, has.tests) ||
      !Within(2 + 3 * int64_t{forest.tests[place]}, has.tests - place) ||
      forest.tests[place] == 0) {
    return kDamaged;
  }
  const int32_t* record = forest.tests + place;
  const int32_t if_missing = record[2];
  constexpr int32_t kPass = 1, kStandIn = 2;
  float sum = 0;
  for (const int32_t* term = record + 3; term < record + 3 + 3 * int64_t{record[0]}; term += 3) {
    if (!Within(term[0], has.numerical)) return kDamaged;
    float x = rows.numbers[row * has.numerical + term[0]];
    if (IsMissing(x)) {
      if (if_missing != kStandIn) return if_missing == kPass ? kPasses : kFails;
      x = BitCast<float>(term[2]);
    }
    sum += x * BitCast<float>(term[1]);
  }
  return static_cast<Outcome>(sum >= BitCast<float>(record[1]));
}

// Returns a row's next node after a split that tests a record. If the forest is damaged, it returns
// INT32_MAX, which is not a valid node.
inline int32_t FollowRecord(const Forest& forest, const ForestRows& rows, int64_t row,
                            const ForestSplit& split) {
  const Outcome outcome =
      split.column < 0 ? Oblique(forest, rows, row, split.test)
                       : AnyAmong(forest, rows, row, split.column - forest.columns(), split.test);
  return outcome == kDamaged ? INT32_MAX : split.next[outcome];
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
