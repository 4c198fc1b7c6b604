// The activations against a more precise reference, on every instruction set.
#include <mutex>

#include "base/parallel.h"
#include "inputs.h"
#include "reference.h"
#include "test.h"

namespace opbridge {
namespace {

constexpr int64_t kBlock = 1 << 12;

// Tries the blocks of inputs that fill(block, features) makes, and prints the worst error.
template <class T, class Fill>
void Measure(Activation function, int64_t blocks, const Fill& fill) {
  using Precise = typename Format<T>::Precise;
  struct Worst {
    double share = 0, input = 0;
  };
  const std::vector<Variant> variants = Variants();
  const std::vector<T> ones(kBlock, Narrow<T>(1));
  std::vector<Worst> worst(variants.size());
  std::mutex mutex;
  ParallelFor(blocks, 50.0 * kBlock, [&](int64_t begin, int64_t end) {
    std::vector<T> x(kBlock), y(kBlock);
    std::vector<Precise> want(kBlock);
    for (int64_t block = begin; block < end; ++block) {
      fill(block, x.data());
      for (int64_t i = 0; i < kBlock; ++i) want[i] = Reference<Precise>(function, Widen(x[i]));
      for (size_t v = 0; v < variants.size(); ++v) {
        {
          const FlushDenormals as_in_tensorflow;
          variants[v].For(T{})(function, kBlock, y.data(), ones.data(), x.data());
        }
        Worst local;
        for (int64_t i = 0; i < kBlock; ++i) {
          const double share = ErrorShare(function, y[i], want[i]);
          if (!(share <= local.share)) local = {share, Widen(x[i])};
        }
        const std::lock_guard<std::mutex> lock(mutex);
        if (!(local.share <= worst[v].share)) worst[v] = local;
      }
    }
  });

  const Bound bound = Format<T>::BoundOf(function);
  printf("     %s %-15s within %g ULP or %g:", Format<T>::kName, kActivationNames[function],
         bound.ulps, bound.absolute);
  for (size_t v = 0; v < variants.size(); ++v) {
    printf("  %s %.0f%% at %.9g", IsaName(variants[v].isa), 100 * worst[v].share, worst[v].input);
  }
  printf("\n");
  for (const Worst& w : worst) REQUIRE(w.share <= 1, "past the bound at %a", w.input);
}

template <class T>
void MeasureSample(int64_t blocks) {
  const std::vector<T> sample = SampleFeatures<T>(blocks * kBlock, 1);
  for (int f = 0; f < kActivations; ++f) {
    Measure<T>(Activation(f), blocks,
               [&](int64_t block, T* x) { std::copy_n(&sample[block * kBlock], kBlock, x); });
  }
}

TEST(Float16IsAccurateEverywhere) { MeasureSample<Half>(65536 / kBlock); }

TEST(Float32IsAccurate) {
  if (!Exhaustive()) return MeasureSample<float>(256);
  for (int f = 0; f < kActivations; ++f) {
    Measure<float>(Activation(f), (int64_t{1} << 32) / kBlock, [](int64_t block, float* x) {
      for (int64_t i = 0; i < kBlock; ++i) x[i] = BitCast<float>(uint32_t(block * kBlock + i));
    });
  }
}

TEST(Float64IsAccurate) { MeasureSample<double>(Exhaustive() ? 16384 : 32); }

// The bounds allow an absolute error, but the limits must be exact.
template <class T>
void CheckLimits(const Variant& variant, Activation function, Wide<T> large) {
  const T x[] = {Narrow<T>(large), Narrow<T>(-large)}, gradients[] = {Narrow<T>(3), Narrow<T>(3)};
  T y[2];
  variant.For(T{})(function, 2, y, gradients, x);
  REQUIRE(Widen(y[0]) == (function < kGeluTanhGrad ? Widen(x[0]) : 3) && Widen(y[1]) == 0,
          "%s %s %s at %g gives %g and %g", IsaName(variant.isa), Format<T>::kName,
          kActivationNames[function], large, Widen(y[0]), Widen(y[1]));
}

TEST(LargeMagnitudesGiveTheLimits) {
  for (const Variant& variant : Variants()) {
    for (int f = 0; f < kActivations; ++f) {
      for (float large : {1e3f, 6e4f, 1e13f, 3e38f, INFINITY}) {
        CheckLimits<Half>(variant, Activation(f), large);
        CheckLimits<float>(variant, Activation(f), large);
        CheckLimits<double>(variant, Activation(f), large);
      }
      CheckLimits<double>(variant, Activation(f), 1.7e308);
    }
  }
}

}  // namespace
}  // namespace opbridge
