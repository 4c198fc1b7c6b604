#include "math/mish.h"

#include "tf/activation.h"

namespace opbridge {
namespace {

template <class T>
struct MishKernel {
  void Compute(Context& context) const { ComputeActivation<T>(context, Mish()); }
};

template <class T>
struct MishGradKernel {
  void Compute(Context& context) const { ComputeActivationGrad<T>(context, MishGrad()); }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Mish", MishKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>MishGrad", MishGradKernel, "T");

}  // namespace
}  // namespace opbridge
