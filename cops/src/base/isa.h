// The instruction sets that the ops are compiled for, and the choice among them.
#pragma once

// The build compiles each file in ops/ once per instruction set (see flags.bzl). Inline code that
// differs between them lives in the namespace OPBRIDGE_TARGET, so that the copies stay apart.
#if defined(OPBRIDGE_AVX512)
#define OPBRIDGE_TARGET avx512
#elif defined(OPBRIDGE_AVX2)
#define OPBRIDGE_TARGET avx2
#else
#define OPBRIDGE_TARGET baseline
#endif

namespace opbridge {

// From least to most capable. The baseline is SSE2 on x86-64 and NEON on arm64.
enum class Isa { baseline, avx2, avx512 };

// The best instruction set that this CPU has.
Isa SupportedIsa();

// The one in use: SupportedIsa, or a lower one that the variable OPBRIDGE_ISA names.
Isa ChosenIsa();

const char* IsaName(Isa isa);

}  // namespace opbridge
