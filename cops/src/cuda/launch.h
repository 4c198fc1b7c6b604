// The CUDA kernels' launchers. They know nothing of TensorFlow. Pointers are to device memory, work
// is queued on the stream, and the result is null or CUDA's description of what went wrong.
#pragma once

#include <stdint.h>

#include "math/beam_search.h"
#include "simd/half.h"

struct CUstream_st;

namespace opbridge {

enum Activation { kGeluTanh, kGeluExact, kMish, kGeluTanhGrad, kGeluExactGrad, kMishGrad };

// T is Half, float or double. Only the Grads read gradients. out may be one of the inputs.
template <class T>
const char* LaunchActivation(CUstream_st* stream, Activation activation, int64_t count, T* out,
                             const T* gradients, const T* features);

// Fills beams, and leaves in *verdict, on the device, what AwaitBadParent needs.
const char* LaunchGatherTree(CUstream_st* stream, const BeamSearch& search, int32_t* beams,
                             uint64_t* verdict);

struct BadParent {
  int64_t offset = -1;  // in parent_ids, or -1 if all were good
  int32_t value = 0;
};

// Waits for the stream, and says which parent to report, if any.
const char* AwaitBadParent(CUstream_st* stream, const BeamSearch& search, const uint64_t* verdict,
                           BadParent* bad);

}  // namespace opbridge
