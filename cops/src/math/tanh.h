// Tanh; Tanhshrink, Lisht and their derivatives.
#pragma once

#include "math/exp.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Past this magnitude tanh is exactly 1 and x (1 - tanh^2 x) vanishes beside it, even in double.
// Clamping to it keeps infinity * 0 from turning the limits into NaN.
constexpr double kTanhSaturation = 40;

// The hyperbolic tangent of a = |x|, held as a small `deficit` so that subtracting tanh from a or
// from 1 loses no digits: tanh a is a (1 - deficit) for a < 1, and 1 - deficit otherwise.
template <class V>
struct Tanh {
  V a, deficit;

  OPBRIDGE_INLINE explicit Tanh(V x) : a(Min(Splat<V>(kTanhSaturation), Abs(x))) {
    // Lambert's continued fraction, tanh(a) / a = 1 / (1 + s / (3 + s / (5 + ...))) with s = a^2,
    // cut after 11 for float and 19 for double, and taken from 1.
    const V s = a * a, e = Exp2(a * Splat<V>(-2 * kLog2E));
    V top, bottom;
    if constexpr (kIsFloat<V>) {
      top = Polynomial(s, 3465, 189, 1);
      bottom = Polynomial(s, 10395, 4725, 210, 1);
    } else {
      top = Polynomial(s, 218243025, 16081065, 289575, 1430, 1);
      bottom = Polynomial(s, 654729075, 310134825, 18918900, 315315, 1485, 1);
    }
    deficit = Choose(s * top, e + e) / Choose(bottom, e + Splat<V>(1));
  }

  OPBRIDGE_INLINE V Choose(V near, V far) const { return a < Splat<V>(1) ? near : far; }

  OPBRIDGE_INLINE V value() const {
    const V scale = Min(Splat<V>(1), a);
    return MulAdd(-scale, deficit, scale);
  }
};

struct SignedTanh {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    const V t = Tanh<V>(x).value();
    return x < V{} ? -t : t;
  }
};

struct Tanhshrink {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    const Tanh<V> tanh(x);
    const V scale = Min(Splat<V>(1), Max(Splat<V>(-1), x));
    return MulAdd(scale, tanh.deficit, x - scale);
  }
};

struct TanhshrinkGrad {
  template <class V>
  OPBRIDGE_INLINE V operator()(V gradient, V x) const {
    const V t = Tanh<V>(x).value();
    return gradient * (t * t);
  }
};

struct Lisht {
  template <class V>
  OPBRIDGE_INLINE V operator()(V x) const {
    return Abs(x) * Tanh<V>(x).value();
  }
};

struct LishtGrad {
  template <class V>
  OPBRIDGE_INLINE V operator()(V gradient, V x) const {
    const Tanh<V> tanh(x);
    const V one = Splat<V>(1), t = tanh.value(), rest = tanh.Choose(one - t, tanh.deficit);
    const V slope = MulAdd(tanh.a, MulAdd(rest, t, rest), t);
    return gradient * (x < V{} ? -slope : slope);
  }
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
