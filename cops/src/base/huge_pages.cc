#include "base/huge_pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

namespace opbridge {
namespace {

constexpr int64_t kLeastBytes = 256 << 10;
constexpr int kSmallPageBytes = 4096, kSmallPages = HugePages::kPageBytes / kSmallPageBytes;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack

// Collapsing a page takes from 0.2 to 6 ms. No node collapses another until this many times that
// duration has passed, which bounds the share of time spent on it.
constexpr int64_t kRest = 32;
std::atomic<int64_t> rest_ends{0};

// Says whether transparent huge pages are enabled. MADV_COLLAPSE would ignore that setting.
bool Allowed() {
  FILE* file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
  if (!file) return false;
  char line[64];
  const bool allowed = fgets(line, sizeof line, file) && !strstr(line, "[never]");
  fclose(file);
  return allowed && sysconf(_SC_PAGESIZE) == kSmallPageBytes;
}

// Says whether nearly all of a huge page's small pages are resident. It reads pagemap and does not
// call mincore, since a service's seccomp filter may kill the process for that call.
bool NearlyResident(uintptr_t page) {
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  uint64_t states[kSmallPages] = {};  // the top bit says that a small page is resident
  const bool known = pread(file, states, sizeof states, page * sizeof states) == sizeof states;
  close(file);
  int absent = 0;
  for (const uint64_t state : states) absent += !(state >> 63);
  return known && absent <= kSmallPages / 32;
}

}  // namespace

void HugePages::Gather(const void* weights, int64_t bytes) const {
  if (bytes < kLeastBytes) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(weights), first = start / kPageBytes;
  const int64_t pages = (start + bytes - 1) / kPageBytes - first + 1;
  int64_t index = next_.load(std::memory_order_relaxed);
  if (index >= pages) return;
  if (index < 0) {
    next_.compare_exchange_strong(index, 0);
    return;
  }
  const int64_t now = Now();
  int64_t due = rest_ends.load();
  if (now < due || !rest_ends.compare_exchange_strong(due, INT64_MAX)) return;
  next_.store(index + 1, std::memory_order_relaxed);
  const uintptr_t page = first + index;
  if (Allowed() && NearlyResident(page)) {
    madvise(reinterpret_cast<void*>(page * kPageBytes), kPageBytes, kCollapse);
  }
  rest_ends.store(now + kRest * (Now() - now));
}

}  // namespace opbridge
