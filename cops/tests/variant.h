// The kernels' computations, without TensorFlow, for each instruction set.
#pragma once

#include <vector>

#include "base/isa.h"
#include "cuda/launch.h"

namespace opbridge {

constexpr int kActivations = kMishGrad + 1;

// Forward functions ignore the gradients.
template <class T>
using Apply = void(Activation, int64_t count, T* out, const T* gradients, const T* features);

struct Variant {
  Isa isa;
  Apply<Half>* half;
  Apply<float>* single;
  Apply<double>* wide;
  int64_t (*gather_tree)(const BeamSearch&, int32_t* beams);
  void (*widen)(int64_t count, float* out, const Half* in);
  void (*narrow)(int64_t count, Half* out, const float* in);

  Apply<Half>* For(Half) const { return half; }
  Apply<float>* For(float) const { return single; }
  Apply<double>* For(double) const { return wide; }
};

extern const Variant variant_baseline, variant_avx2, variant_avx512;

// Every variant that this CPU can run.
std::vector<Variant> Variants();

}  // namespace opbridge
