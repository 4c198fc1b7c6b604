#include "base/huge_pages.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

namespace opbridge {
namespace {

constexpr int64_t kLeastBytes = 256 << 10;
constexpr int kSmallPageBytes = 4096, kSmallPages = HugePages::kPageBytes / kSmallPageBytes;
constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack

// MADV_COLLAPSE itself disregards this setting.
bool Allowed() {
  FILE* file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
  if (!file) return false;
  char line[64];
  const bool allowed = fgets(line, sizeof line, file) && !strstr(line, "[never]");
  fclose(file);
  return allowed && sysconf(_SC_PAGESIZE) == kSmallPageBytes;
}

bool NearlyResident(void* page) {
  unsigned char states[kSmallPages];
  if (mincore(page, HugePages::kPageBytes, states) != 0) return false;
  int absent = 0;
  for (const unsigned char state : states) absent += !(state & 1);
  return absent <= kSmallPages / 32;
}

}  // namespace

void HugePages::Gather(const void* weights, int64_t bytes) const {
  if (bytes < kLeastBytes) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(weights), first = start / kPageBytes;
  const int64_t pages = (start + bytes - 1) / kPageBytes - first + 1;
  if (calls_.load(std::memory_order_relaxed) > pages) return;
  const int64_t call = calls_.fetch_add(1, std::memory_order_relaxed);
  if (call == 0 || call > pages) return;
  void* page = reinterpret_cast<void*>((first + call - 1) * kPageBytes);
  if (Allowed() && NearlyResident(page)) madvise(page, kPageBytes, kCollapse);
}

}  // namespace opbridge
