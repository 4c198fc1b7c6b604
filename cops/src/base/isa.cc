#include "base/isa.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace opbridge {

Isa SupportedIsa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  unsigned eax, ebx, ecx = 0, edx;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);  // older compilers cannot be asked about F16C
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !(ecx & bit_F16C)) {
    return Isa::baseline;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  return avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

Isa ChosenIsa() {
  const Isa supported = SupportedIsa();
  const char* wanted = getenv("OPBRIDGE_ISA");
  if (!wanted || !*wanted) return supported;
  for (int level = 0; level <= static_cast<int>(Isa::avx512); ++level) {
    const Isa isa = static_cast<Isa>(level);
    if (strcasecmp(wanted, IsaName(isa)) == 0) return isa < supported ? isa : supported;
  }
  fputs("opbridge: ignoring OPBRIDGE_ISA, which must be baseline, avx2 or avx512\n", stderr);
  return supported;
}

const char* IsaName(Isa isa) {
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "baseline";
}

}  // namespace opbridge
