// The GPU threads' code, run on the CPU one thread at a time. It checks the indexing without a GPU.
#include "cuda/thread.h"
#include "inputs.h"
#include "reference.h"
#include "test.h"

namespace opbridge {
namespace {

template <class T>
void CheckMap(Activation activation, int64_t count, int offset, int64_t threads) {
  const auto features = SampleFeatures<T>(offset + count, 7);
  const std::vector<T> ones(offset + count, Narrow<T>(1));
  std::vector<T> out(offset + count, Narrow<T>(-7));
  const T* x = features.data() + offset;
  T* y = out.data() + offset;
  VisitActivation(activation, ones.data() + offset, x, [&](auto function, auto... in) {
    const int64_t packs = CountPacks(count, y, in...);
    REQUIRE(packs == (offset == 0 ? count / Pack<T>::kSize : 0), "%ld at %d", count, offset);
    for (int64_t thread = 0; thread < threads; ++thread) {
      MapThread(thread, threads, function, packs, count, y, in...);
    }
  });
  const int64_t wrong = FirstInaccurate(activation, count, x, y);
  REQUIRE(wrong < 0, "%s %s, element %ld of %ld", Format<T>::kName, kActivationNames[activation],
          wrong, count);
}

TEST(GpuThreadsCoverEveryElement) {
  for (int a = 0; a < kActivations; ++a) {
    for (int64_t count : {1, 2, 3, 7, 8, 9, 17, 1001, 66001}) {
      for (int offset : {0, 1}) {
        const int64_t threads = count < 100 ? count + 3 : 64;
        CheckMap<Half>(Activation(a), count, offset, threads);
        CheckMap<float>(Activation(a), count, offset, threads);
        CheckMap<double>(Activation(a), count % 2000, offset, threads);
      }
    }
  }
}

TEST(GpuThreadsGatherBeams) {
  std::mt19937 random(8);
  for (int round = 0; round < 3000; ++round) {
    const int steps = 1 + random() % 9, batch = 1 + random() % 5, width = 1 + random() % 6;
    const RandomSearch input(steps, batch, width, round % 4, random);
    std::vector<int32_t> want(input.step_ids.size()), got(want.size(), -7);
    const int64_t want_bad = ReferenceGatherTree(input.search, want.data());
    int64_t rank = kNoBadParent;
    for (int column = 0; column < batch * width; ++column) {
      rank = std::min(rank, GatherBeam(input.search, column, got.data()));
    }
    const int64_t bad = rank == kNoBadParent ? -1 : input.search.MirrorInTime(rank);
    REQUIRE(bad == want_bad && (bad >= 0 || got == want), "round %d", round);
  }
}

}  // namespace
}  // namespace opbridge
