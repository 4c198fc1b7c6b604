// Just enough of a test runner, so that the tests need only a compiler.
#pragma once

#include <stdio.h>

namespace opbridge {

bool AddTest(const char* name, void (*run)());
void CountFailure();

// Whether to try every float32 rather than a sample.
bool Exhaustive();

// Flushes denormals to zero on this thread while it lives, as TensorFlow does around a kernel.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();

 private:
  unsigned long saved_;
};

}  // namespace opbridge

#define TEST(name)                                       \
  static void name();                                    \
  static const bool added_##name = AddTest(#name, name); \
  static void name()

// On failure, prints the printf-style message and leaves the function.
#define REQUIRE(condition, ...)                                      \
  do {                                                               \
    if (condition) break;                                            \
    printf("%s:%d: not true: %s: ", __FILE__, __LINE__, #condition); \
    printf(__VA_ARGS__);                                             \
    printf("\n");                                                    \
    return CountFailure();                                           \
  } while (false)
