#include "math/tanh.h"

#include "tf/activation.h"

namespace opbridge {
namespace {

template <class T>
struct TanhshrinkKernel {
  void Compute(Context& context) const { ComputeActivation<T>(context, Tanhshrink()); }
};

template <class T>
struct TanhshrinkGradKernel {
  void Compute(Context& context) const { ComputeActivationGrad<T>(context, TanhshrinkGrad()); }
};

template <class T>
struct LishtKernel {
  void Compute(Context& context) const { ComputeActivation<T>(context, Lisht()); }
};

template <class T>
struct LishtGradKernel {
  void Compute(Context& context) const { ComputeActivationGrad<T>(context, LishtGrad()); }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Tanhshrink", TanhshrinkKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>TanhshrinkGrad", TanhshrinkGradKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>Lisht", LishtKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>LishtGrad", LishtGradKernel, "T");

}  // namespace
}  // namespace opbridge
