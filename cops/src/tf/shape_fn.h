// The one shape function, which follows the rule in an op's definition.
#pragma once

#include "tf/c_api.h"
#include "tf/op_def.h"

namespace opbridge {

void InferShapes(const OpDef& op, TF_ShapeInferenceContext* context, TF_Status* status);

}  // namespace opbridge
