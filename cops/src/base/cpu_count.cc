#include "base/cpu_count.h"

#include <limits.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

namespace opbridge {
namespace {

// The lower of two limits, where 0 is no limit.
int Tighter(int a, int b) { return a == 0 || (b != 0 && b < a) ? b : a; }

// The number that text starts with, or 0. strtol would tie the library to the builder's glibc.
int64_t LeadingNumber(const char* text) {
  int64_t value = 0;
  for (; *text >= '0' && *text <= '9' && value < INT64_MAX / 16; ++text) {
    value = value * 10 + (*text - '0');
  }
  return value;
}

int Saturate(int64_t value) { return value < INT_MAX ? static_cast<int>(value) : INT_MAX; }

// The number in a field of a one-line file; 0 for "max", "-1" or a missing file.
int64_t ReadField(const char* dir, const char* name, int field) {
  char path[PATH_MAX], line[64];
  if (snprintf(path, sizeof path, "%s/%s", dir, name) >= PATH_MAX) return 0;
  FILE* file = fopen(path, "re");
  if (!file) return 0;
  const char* text = fgets(line, sizeof line, file);
  fclose(file);
  for (; text && field > 0; --field) {
    text = strchr(text, ' ');
    if (text) ++text;
  }
  return text ? LeadingNumber(text) : 0;
}

int QuotaIn(const char* dir, bool unified) {
  const int64_t quota = ReadField(dir, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
  const int64_t period =
      unified ? ReadField(dir, "cpu.max", 1) : ReadField(dir, "cpu.cfs_period_us", 0);
  return period > 0 ? Saturate((quota + period - 1) / period) : 0;
}

bool ListsCpu(char* controllers) {
  while (const char* name = strsep(&controllers, ",")) {
    if (strcmp(name, "cpu") == 0) return true;
  }
  return false;
}

int AffinityCount() {
  cpu_set_t sets[8];  // room for 8,192 CPUs, the most that Linux can be built for
  // The main thread's mask is the process's; the calling thread may be pinned more narrowly.
  if (sched_getaffinity(getpid(), sizeof sets, sets) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets);
}

}  // namespace

int CgroupCpuLimit(const char* membership, const char* root) {
  FILE* file = fopen(membership, "re");
  if (!file) return 0;
  int limit = 0;
  char line[PATH_MAX], dir[PATH_MAX];
  while (fgets(line, sizeof line, file)) {
    char* rest = line;  // ID:CONTROLLERS:PATH
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    char* group = strsep(&rest, "\n");
    if (!group) continue;
    const bool unified = *controllers == '\0';
    if (!unified && !ListsCpu(controllers)) continue;
    // A container may see its own group mounted at the root, which the walk upwards reaches.
    for (char* cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
      *cut = '\0';
      if (snprintf(dir, sizeof dir, "%s%s%s", root, unified ? "" : "/cpu", group) < PATH_MAX) {
        limit = Tighter(limit, QuotaIn(dir, unified));
      }
    }
  }
  fclose(file);
  return limit;
}

int AvailableThreads() {
  const int cpus = Tighter(AffinityCount(), CgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup"));
  const char* wanted = getenv("TF_NUM_INTRAOP_THREADS");
  return Tighter(cpus, wanted ? Saturate(LeadingNumber(wanted)) : 0);
}

}  // namespace opbridge
