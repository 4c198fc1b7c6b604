// An element's result depends on nothing but its value.
#include <string.h>

#include "base/parallel.h"
#include "inputs.h"
#include "reference.h"
#include "test.h"

namespace opbridge {
namespace {

template <class T>
bool Same(const T* a, const T* b, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const bool nans = std::isnan(Widen(a[i])) && std::isnan(Widen(b[i]));
    if (!nans && memcmp(&a[i], &b[i], sizeof(T)) != 0) return false;
  }
  return true;
}

template <class Check>
void ForEachKernel(const Check& check) {
  for (const Variant& variant : Variants()) {
    for (int f = 0; f < kActivations; ++f) {
      check(variant.half, Activation(f), Half{});
      check(variant.single, Activation(f), float{});
      check(variant.wide, Activation(f), double{});
    }
  }
}

TEST(EveryTailLengthAndOffsetAgrees) {
  ForEachKernel([](auto apply, Activation function, auto zero) {
    using T = decltype(zero);
    constexpr int kLongest = 67, kOffsets = 17, kSkip = 15000;  // halves near 1 start at kSkip
    const auto all = SampleFeatures<T>(kSkip + 2 * (kLongest + kOffsets), 2);
    const T *x = &all[kSkip], *dy = x + kLongest + kOffsets;
    T want[kLongest + kOffsets];
    apply(function, kLongest + kOffsets, want, dy, x);
    for (int offset = 0; offset < kOffsets; ++offset) {
      for (int count = 0; count <= kLongest; ++count) {
        // Exact sizes let AddressSanitizer see a stray read; the guards show a stray masked store.
        std::vector<T> in(x + offset, x + offset + count), grads(dy + offset, dy + offset + count);
        const std::vector<T> guards(offset + count + 16, Narrow<T>(-7));
        std::vector<T> out = guards;
        apply(function, count, &out[offset], grads.data(), in.data());
        REQUIRE(Same(&out[offset], want + offset, count), "%d at %d", count, offset);
        REQUIRE(Same(&out[0], &guards[0], offset) && Same(&out[offset + count], &guards[0], 16),
                "%d at %d", count, offset);
        apply(function, count, in.data(), grads.data(), in.data());
        REQUIRE(Same(in.data(), want + offset, count), "%d in place", count);
      }
    }
  });
}

TEST(ThreadCountDoesNotMatter) {
  const FlushDenormals as_in_tensorflow;
  ForEachKernel([](auto apply, Activation function, auto zero) {
    using T = decltype(zero);
    constexpr size_t kCount = 300007;
    static const auto x = SampleFeatures<T>(kCount, 3), dy = SampleFeatures<T>(kCount, 4);
    std::vector<T> want(kCount);
    SetThreads(1);
    apply(function, kCount, want.data(), dy.data(), x.data());
    for (int threads : {2, 7}) {
      std::vector<T> got(kCount);
      SetThreads(threads);
      apply(function, kCount, got.data(), dy.data(), x.data());
      REQUIRE(Same(got.data(), want.data(), kCount), "%s %s on %d threads", Format<T>::kName,
              kActivationNames[function], threads);
    }
  });
}

double HalfValue(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = std::ldexp(exponent ? 1024 + fraction : fraction, std::max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
}

TEST(HalvesConvertExactlyAndRoundToEven) {
  const FlushDenormals as_in_tensorflow;
  for (const Variant& variant : Variants()) {
    for (uint32_t i = 0; i < 65536; ++i) {
      const Half half{static_cast<uint16_t>(i)};
      float wide;
      variant.widen(1, &wide, &half);
      const float scalar = Widen(half);
      REQUIRE(Same(&wide, &scalar, 1), "%#x", i);
      if ((i & 0x7c00) == 0x7c00) {
        Half back;
        variant.narrow(1, &back, &wide);
        REQUIRE((i & 1023 ? std::isnan(wide) : std::isinf(wide)) && Same(&back, &half, 1), "%#x",
                i);
        continue;
      }
      REQUIRE(wide == HalfValue(i), "%#x", i);
      const float tie = (HalfValue(i) + HalfValue(i + 1)) / 2;
      const float in[] = {wide, std::nextafter(tie, wide), tie, std::nextafter(tie, 2 * tie)};
      const uint32_t want[] = {i, i, i + i % 2, i + 1};
      Half out[4];
      variant.narrow(4, out, in);
      for (int k = 0; k < 4; ++k) {
        REQUIRE(out[k].bits == want[k] && Narrow<Half>(in[k]).bits == want[k], "%a", in[k]);
      }
    }
  }
}

}  // namespace
}  // namespace opbridge
