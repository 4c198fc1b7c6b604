// Compiled once per instruction set, like the ops.
#include "variant.h"

#include "cuda/thread.h"
#include "simd/gather_tree.h"
#include "simd/map.h"

namespace opbridge {
namespace {

constexpr double kNanoseconds = 3;

template <class T>
void ApplyTo(Activation function, int64_t count, T* out, const T* gradients, const T* features) {
  VisitActivation(function, gradients, features,
                  [&](auto f, auto... in) { ParallelMap(f, kNanoseconds, count, out, in...); });
}

template <class To, class From>
void Convert(int64_t count, To* out, const From* in) {
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const int64_t lanes = Min<int64_t>(kLanes<float>, count - i);
    Store(out + i, Load(in + i, lanes), lanes);
  }
}

}  // namespace

#define PASTE(a, b) a##b
#define VARIANT(target) PASTE(variant_, target)

const Variant VARIANT(OPBRIDGE_TARGET) = {Isa::OPBRIDGE_TARGET, ApplyTo<Half>, ApplyTo<float>,
                                          ApplyTo<double>,      GatherTree,    Convert<float, Half>,
                                          Convert<Half, float>};

}  // namespace opbridge
