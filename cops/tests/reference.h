// What the kernels must compute, written plainly, and how far they may be from it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "variant.h"

namespace opbridge {

constexpr const char* kActivationNames[] = {"gelu tanh",      "gelu exact",      "mish",
                                            "gelu tanh grad", "gelu exact grad", "mish grad"};

// The function's value, or for a Grad its slope, in the precision R.
template <class R>
R Reference(Activation function, R x) {
  if (std::isinf(x)) return x < 0 ? 0 : function < kGeluTanhGrad ? x : 1;
  const R pi = 3.14159265358979323846264338327950288L, c = 0.044715L, a = std::sqrt(2 / pi);
  if (function == kGeluTanh || function == kGeluTanhGrad) {
    // (1 + tanh u) / 2, in a form that keeps its digits in the left tail.
    const R p = 1 / (1 + std::exp(-2 * a * (x + c * x * x * x)));
    return function == kGeluTanh ? x * p : p + 2 * a * x * p * (1 - p) * (1 + 3 * c * x * x);
  }
  if (function == kGeluExact || function == kGeluExactGrad) {
    const R p = std::erfc(-x / std::sqrt(R{2})) / 2;
    return function == kGeluExact ? x * p : p + x * std::exp(-x * x / 2) * a / 2;
  }
  const R e = std::exp(x), t = std::tanh(std::log1p(e));
  return function == kMish ? x * t : t + x * (1 - t * t) / (1 + 1 / e);
}

// A result is good if it is within either distance of the reference.
struct Bound {
  double ulps, absolute;
};

template <class T>
struct Format;

template <>
struct Format<Half> {
  using Precise = double;
  static constexpr const char* kName = "float16";
  static constexpr int kDigits = 11, kLeastExponent = -24;
  static Bound BoundOf(Activation) { return {1, 0}; }
};

template <>
struct Format<float> {
  using Precise = double;
  static constexpr const char* kName = "float32";
  static constexpr int kDigits = 24, kLeastExponent = -149;
  static Bound BoundOf(Activation f) { return f < kGeluTanhGrad ? Bound{4, 1e-7} : Bound{5, 2e-7}; }
};

template <>
struct Format<double> {
  using Precise = long double;
  static constexpr const char* kName = "float64";
  static constexpr int kDigits = 53, kLeastExponent = -1074;
  static Bound BoundOf(Activation f) {
    return f < kGeluTanhGrad ? Bound{4, 2e-16} : Bound{5, 4e-16};
  }
};

// A result's error as a share of the bound, so that above 1 it fails.
template <class T>
double ErrorShare(Activation function, T result, typename Format<T>::Precise reference) {
  using Precise = typename Format<T>::Precise;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  const Precise got = Widen(result);
  if (got == reference) return 0;
  if (std::isnan(reference)) return std::isnan(got) ? 0 : kWrong;
  if (!std::isfinite(got) || std::isinf(reference)) return kWrong;
  const Bound bound = Format<T>::BoundOf(function);
  const int exponent = reference == 0 ? Format<T>::kLeastExponent : std::ilogb(reference);
  const Precise ulp = std::ldexp(
      Precise{1}, std::max(exponent + 1 - Format<T>::kDigits, Format<T>::kLeastExponent));
  return std::abs(got - reference) / std::max<Precise>(bound.ulps * ulp, bound.absolute);
}

// The index of the first result past the bound, for gradients of 1, or -1.
template <class T>
int64_t FirstInaccurate(Activation function, int64_t count, const T* features, const T* results) {
  for (int64_t i = 0; i < count; ++i) {
    const auto want = Reference<typename Format<T>::Precise>(function, Widen(features[i]));
    if (!(ErrorShare(function, results[i], want) <= 1)) return i;
  }
  return -1;
}

// GatherTree, one beam at a time. Returns the offset of the bad parent to report, or -1.
inline int64_t ReferenceGatherTree(const BeamSearch& s, int32_t* beams) {
  const auto at = [&](int64_t t, int64_t b, int64_t w) { return (t * s.batch + b) * s.width + w; };
  int64_t bad = -1, bad_step = -1;
  for (int64_t b = 0; b < s.batch; ++b) {
    for (int64_t w = 0; w < s.width; ++w) {
      const int64_t length = std::min<int64_t>(s.steps, s.lengths[b]);
      for (int64_t t = length - 1, p = w; t >= 0; --t) {
        const int64_t here = at(t, b, p);
        beams[at(t, b, w)] = s.step_ids[here];
        p = s.parent_ids[here];
        if (t == 0 || (p >= 0 && p < s.width)) continue;
        if (t > bad_step || (t == bad_step && here < bad)) bad = here, bad_step = t;
        break;
      }
      bool ended = false;
      for (int64_t t = 0; t < s.steps; ++t) {
        if (ended || t >= length) beams[at(t, b, w)] = s.end_token;
        ended = beams[at(t, b, w)] == s.end_token;
      }
    }
  }
  return bad;
}

}  // namespace opbridge
