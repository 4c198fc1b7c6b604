#include "base/parallel.h"
#include "inputs.h"
#include "reference.h"
#include "test.h"

namespace opbridge {
namespace {

void Compare(const BeamSearch& s) {
  std::vector<int32_t> want(s.steps * s.batch * s.width);
  const int64_t want_bad = ReferenceGatherTree(s, want.data());
  for (const Variant& variant : Variants()) {
    std::vector<int32_t> got(want.size(), -7);
    const int64_t rank = variant.gather_tree(s, got.data());
    const int64_t bad = rank == kNoBadParent ? -1 : s.MirrorInTime(rank);
    REQUIRE(bad == want_bad && (bad >= 0 || got == want), "%s on [%ld %ld %ld]: bad %ld, not %ld",
            IsaName(variant.isa), s.steps, s.batch, s.width, bad, want_bad);
  }
}

TEST(GatherTreeMatchesTheReference) {
  std::mt19937 random(5);
  for (int width = 1; width <= 70; ++width) {
    for (int round = 0; round < 60; ++round) {
      const int steps = 1 + random() % 9, batch = 1 + random() % (width < 9 ? 40 : 6);
      Compare(RandomSearch(steps, batch, width, round % 2 * (random() % 5), random).search);
    }
  }
}

TEST(GatherTreeMatchesTheReferenceOnThreads) {
  std::mt19937 random(6);
  SetThreads(4);
  for (int width : {1, 3, 8, 21, 40}) {
    for (int bad_parents : {0, 1, 300}) {
      Compare(RandomSearch(41, 9000 / width, width, bad_parents, random).search);
    }
  }
}

}  // namespace
}  // namespace opbridge
