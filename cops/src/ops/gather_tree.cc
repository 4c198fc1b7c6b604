#include "simd/gather_tree.h"

#include "base/op_errors.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

struct GatherTreeKernel {
  void Compute(Context& context) const {
    const auto step_ids = context.Input<int32_t>(0), parent_ids = context.Input<int32_t>(1);
    const auto lengths = context.Input<int32_t>(2), end_token = context.Input<int32_t>(3);
    const Shape& shape = step_ids.shape;
    if (!CheckGatherTreeShapes(context, shape, parent_ids.shape, lengths.shape, end_token.shape)) {
      return;
    }
    const auto beams = context.Output<int32_t>(0, shape);
    if (!context.ok() || beams.size() == 0) return;

    const BeamSearch search{step_ids.data, parent_ids.data, lengths.data, end_token[0],
                            shape[0],      shape[1],        shape[2]};
    if (const int64_t bad = GatherTree(search, beams.data); bad != kNoBadParent) {
      const int64_t offset = search.MirrorInTime(bad);
      ReportBadParent(context, shape, offset, parent_ids[offset]);
    }
  }
};

OPBRIDGE_KERNEL("Addons>GatherTree", (GatherTreeKernel), Type<int32_t>("T"));

}  // namespace
}  // namespace opbridge
