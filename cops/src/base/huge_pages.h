// Weights stream from memory up to a fifth faster when they lie in huge pages.
#pragma once

#include <stdint.h>

#include <atomic>

namespace opbridge {

// Asks Linux to gather one node's weights into huge pages, where they are. Each page takes a copy
// of 2 MB, so a call does one at most, and the first call none. A page that is not nearly all
// resident is left alone, so that memory does not grow. So is everything before Linux 6.1, or where
// transparent huge pages are off.
class HugePages {
 public:
  static constexpr int64_t kPageBytes = 2 << 20;

  void Gather(const void* weights, int64_t bytes) const;

 private:
  mutable std::atomic<int64_t> calls_{0};  // until the work is done
};

}  // namespace opbridge
