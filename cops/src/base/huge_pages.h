// Weights stream from memory up to a fifth faster when they lie in huge pages.
#pragma once

#include <stdint.h>

#include <atomic>

namespace opbridge {

// Asks Linux to turn the memory of one node's weights into huge pages, at the same addresses. Call
// Gather on every run of the node. The first call does nothing; later ones convert a page now and
// again, using about 3% of the time. A page that is not nearly all resident is left alone, so that
// memory does not grow. Nothing happens before Linux 6.1, or if transparent huge pages are off.
class HugePages {
 public:
  static constexpr int64_t kPageBytes = 2 << 20;

  void Gather(const void* weights, int64_t bytes) const;

 private:
  mutable std::atomic<int64_t> next_{-1};  // the page to gather, or -1 before the first call
};

}  // namespace opbridge
