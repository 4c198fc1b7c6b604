#include "math/gelu.h"

#include "tf/activation.h"

namespace opbridge {
namespace {

template <class T>
struct GeluKernel {
  bool approximate;

  explicit GeluKernel(Attrs& attrs) : approximate(attrs.Bool("approximate")) {}

  void Compute(Context& context) const {
    if (approximate) return ComputeActivation<T>(context, GeluTanh());
    ComputeActivation<T>(context, GeluExact());
  }
};

template <class T>
struct GeluGradKernel {
  bool approximate;

  explicit GeluGradKernel(Attrs& attrs) : approximate(attrs.Bool("approximate")) {}

  void Compute(Context& context) const {
    if (approximate) return ComputeActivationGrad<T>(context, GeluTanhGrad());
    ComputeActivationGrad<T>(context, GeluExactGrad());
  }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Gelu", GeluKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>GeluGrad", GeluGradKernel, "T");

}  // namespace
}  // namespace opbridge
