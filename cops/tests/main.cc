// Usage: kernel_tests [--all] [TEST...]
#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "base/float_mode.h"
#include "base/parallel.h"
#include "test.h"
#include "variant.h"

namespace opbridge {
namespace {

struct Test {
  std::string name;
  void (*run)();
};

std::vector<Test>& Tests() {
  static std::vector<Test> tests;
  return tests;
}

std::atomic<int> failures;
bool exhaustive;

}  // namespace

bool AddTest(const char* name, void (*run)()) {
  Tests().push_back({name, run});
  return true;
}

void CountFailure() { ++failures; }

bool Exhaustive() { return exhaustive; }

FlushDenormals::FlushDenormals() : saved_(FloatMode()) {
#if defined(__x86_64__)
  SetFloatMode(saved_ | 0x8040);
#else
  SetFloatMode(saved_ | 1 << 24);
#endif
}

FlushDenormals::~FlushDenormals() { SetFloatMode(saved_); }

std::vector<Variant> Variants() {
  std::vector<Variant> variants = {variant_baseline};
#if defined(__x86_64__)
  if (SupportedIsa() >= Isa::avx2) variants.push_back(variant_avx2);
  if (SupportedIsa() >= Isa::avx512) variants.push_back(variant_avx512);
#endif
  return variants;
}

}  // namespace opbridge

int main(int argc, char** argv) {
  using namespace opbridge;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  std::vector<std::string> names(argv + 1, argv + argc);
  exhaustive = !names.empty() && names[0] == "--all";
  if (exhaustive) names.erase(names.begin());

  printf("instruction sets up to %s\n", IsaName(SupportedIsa()));
  size_t ran = 0;
  for (const Test& test : Tests()) {
    if (!names.empty() && !std::count(names.begin(), names.end(), test.name)) continue;
    const int before = failures;
    test.run();
    SetThreads(0);
    printf("%s %s\n", failures == before ? "ok  " : "FAIL", test.name.c_str());
    ++ran;
  }
  if (ran < names.size()) printf("FAIL: no such test\n");
  return failures > 0 || ran < names.size();
}
