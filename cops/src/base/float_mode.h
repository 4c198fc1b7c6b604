// A thread's floating-point control word. TensorFlow sets it to flush denormals to zero.
#pragma once

#include <stdint.h>

namespace opbridge {

#if defined(__x86_64__)
inline uint64_t FloatMode() { return __builtin_ia32_stmxcsr(); }
inline void SetFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
inline uint64_t FloatMode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void SetFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "opbridge's kernels support x86-64 and arm64"
#endif

}  // namespace opbridge
