#include "tf/activation.h"

namespace opbridge {
namespace {

// The bounds, rounded to T.
template <class T>
struct Bounds {
  Wide<T> lower, upper;

  explicit Bounds(Attrs& attrs) {
    const float low = attrs.Float("lower"), high = attrs.Float("upper");
    if (__builtin_isunordered(low, high)) {
      attrs.InvalidArgument("lower and upper must not be NaN");
    } else if (low > high) {
      attrs.InvalidArgument("lower must be at most upper, but they are {} and {}", low, high);
    }
    lower = Widen(Narrow<T>(low));
    upper = Widen(Narrow<T>(high));
  }

  // `below` where x is below the bounds, `above` where it is above them, and otherwise 0.
  OPBRIDGE_INLINE Vec<T> Choose(Vec<T> x, Vec<T> below, Vec<T> above) const {
    return x < lower ? below : x > upper ? above : Vec<T>{};
  }
};

template <class T>
struct HardshrinkKernel : Bounds<T> {
  using Bounds<T>::Bounds;

  void Compute(Context& context) const {
    const auto shrink = [*this](Vec<T> x) { return this->Choose(x, x, x); };
    ComputeActivation<T>(context, shrink);
  }
};

template <class T>
struct SoftshrinkKernel : Bounds<T> {
  using Bounds<T>::Bounds;

  void Compute(Context& context) const {
    const auto shrink = [*this](Vec<T> x) {
      return this->Choose(x, x - this->lower, x - this->upper);
    };
    ComputeActivation<T>(context, shrink);
  }
};

template <class T>
struct ShrinkGradKernel : Bounds<T> {
  using Bounds<T>::Bounds;

  void Compute(Context& context) const {
    const auto mask = [*this](Vec<T> g, Vec<T> x) { return this->Choose(x, g, g); };
    ComputeActivationGrad<T>(context, mask);
  }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Hardshrink", HardshrinkKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>HardshrinkGrad", ShrinkGradKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>Softshrink", SoftshrinkKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>SoftshrinkGrad", ShrinkGradKernel, "T");

}  // namespace
}  // namespace opbridge
