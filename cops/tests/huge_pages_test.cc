#include "base/huge_pages.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "test.h"

namespace opbridge {
namespace {

TEST(GatheringKeepsTheWeightsAndLeavesTheirNeighboursAbsent) {
  constexpr int64_t kPage = HugePages::kPageBytes, kSize = 6 * kPage, kBytes = 2 * kPage;
  void* mapping = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mapping != MAP_FAILED, "no memory");
  const auto resident = [&] {
    std::vector<unsigned char> states(kSize / 4096);
    mincore(mapping, kSize, states.data());
    return std::count_if(states.begin(), states.end(), [](int state) { return state & 1; });
  };
  // The weights fill one page, and half of each one beside it.
  char* weights = static_cast<char*>(mapping) + 3 * kPage / 2 +
                  (kPage - reinterpret_cast<uintptr_t>(mapping) % kPage);
  memset(weights, 7, kBytes);
  const int64_t before = resident();

  const HugePages pages;
  for (int call = 0; call < 50; ++call) {
    pages.Gather(weights, kBytes);
    usleep(10000);
  }
  const int64_t after = resident(), kept = std::count(weights, weights + kBytes, 7);
  munmap(mapping, kSize);
  REQUIRE(after == before && kept == kBytes, "%ld pages became %ld", before, after);
}

}  // namespace
}  // namespace opbridge
