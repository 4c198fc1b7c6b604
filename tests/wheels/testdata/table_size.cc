// An op on TensorFlow's C++ API that reads one of TensorFlow's own lookup tables.
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/lookup_interface.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tensorflow {

class TableSizeOp : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    core::RefCountPtr<lookup::LookupInterface> table;
    const ResourceHandle& handle = context->input(0).scalar<ResourceHandle>()();
    OP_REQUIRES_OK(context, LookupResource(context, handle, &table));
    Tensor* size = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, {}, &size));
    size->scalar<int64_t>()() = table->size();
  }
};

REGISTER_OP("TableSize")
    .Input("table: resource")
    .Output("size: int64")
    .SetShapeFn(shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TableSize").Device(DEVICE_CPU), TableSizeOp);

}  // namespace tensorflow
