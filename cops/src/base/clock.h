#pragma once

#include <stdint.h>
#include <time.h>

namespace opbridge {

// Nanoseconds, on a clock that never goes back.
inline int64_t Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * int64_t{1000000000} + now.tv_nsec;
}

}  // namespace opbridge
