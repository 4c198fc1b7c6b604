// How many threads the process can keep busy.
#pragma once

namespace opbridge {

// The least of the CPU affinity, the cgroup quota and TF_NUM_INTRAOP_THREADS.
int AvailableThreads();

// The tightest CPU quota, rounded up, on the cgroups that the file `membership` (in the form of
// /proc/self/cgroup) names under the mount point `root`, and on their ancestors. 0 if none.
int CgroupCpuLimit(const char* membership, const char* root);

}  // namespace opbridge
