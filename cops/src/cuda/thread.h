// What one GPU thread does. It also compiles for the CPU, where tests run each thread in turn.
#pragma once

#if defined(__CUDACC__)
#include <cuda_fp16.h>
#endif

#include "cuda/launch.h"
#include "math/gelu.h"
#include "math/mish.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Calls visit(function, inputs...) with an activation's function and the inputs that it takes.
template <class T, class Visit>
auto VisitActivation(Activation activation, const T* gradients, const T* features, Visit visit) {
  switch (activation) {
    case kGeluTanh:
      return visit(GeluTanh(), features);
    case kGeluExact:
      return visit(GeluExact(), features);
    case kMish:
      return visit(Mish(), features);
    case kGeluTanhGrad:
      return visit(GeluTanhGrad(), gradients, features);
    case kGeluExactGrad:
      return visit(GeluExactGrad(), gradients, features);
    default:
      return visit(MishGrad(), gradients, features);
  }
}

template <class T, class Function, class... In>
OPBRIDGE_INLINE T ApplyToOne(Function function, In... in) {
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(T) == sizeof(Half)) {
    return {
        __half_as_ushort(__float2half_rn(function(__half2float(__ushort_as_half(in.bits))...)))};
  } else {
    return function(in...);
  }
#else
  return Narrow<T>(function(Widen(in)...));
#endif
}

// The widest load or store that a thread can make.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  T values[kSize];
};

template <class T, class Function, class... Packs>
OPBRIDGE_INLINE Pack<T> ApplyToPacks(Function function, Packs... in) {
  Pack<T> out;
  for (int k = 0; k < Pack<T>::kSize; ++k) out.values[k] = ApplyToOne<T>(function, in.values[k]...);
  return out;
}

// How many packs the arrays start with: none if one is not aligned, as a slice may be.
template <class T, class... In>
int64_t CountPacks(int64_t count, const T* out, const In*... in) {
  const uintptr_t bits = (reinterpret_cast<uintptr_t>(out) | ... | reinterpret_cast<uintptr_t>(in));
  return bits % alignof(Pack<T>) == 0 ? count / Pack<T>::kSize : 0;
}

// One thread's share of out[i] = function(in[i]...): of the packs, then of the elements after them.
template <class Function, class T, class... In>
OPBRIDGE_INLINE void MapThread(int64_t thread, int64_t threads, Function function, int64_t packs,
                               int64_t count, T* out, const In*... in) {
  for (int64_t i = thread; i < packs; i += threads) {
    reinterpret_cast<Pack<T>*>(out)[i] =
        ApplyToPacks<T>(function, reinterpret_cast<const Pack<T>*>(in)[i]...);
  }
  for (int64_t i = packs * Pack<T>::kSize + thread; i < count; i += threads) {
    out[i] = ApplyToOne<T>(function, in[i]...);
  }
}

// Fills one beam, a column of the output, and returns the rank of the bad parent that stopped it.
// Neighbouring threads write neighbouring columns.
OPBRIDGE_INLINE int64_t GatherBeam(const BeamSearch& search, int64_t column, int32_t* beams) {
  const int64_t row = search.batch * search.width, b = column / search.width;
  int64_t end = Max<int64_t>(search.Length(b), 0), from = column;
  for (int64_t t = end - 1; t >= 0; --t) {
    // Both loads come before the store, so that their waits for memory overlap.
    const int32_t id = search.step_ids[t * row + from], parent = search.parent_ids[t * row + from];
    beams[t * row + column] = id;
    if (id == search.end_token) end = t;
    if (t == 0) break;
    if (!search.IsParent(parent)) return search.MirrorInTime(t * row + from);
    from = b * search.width + parent;
  }
  for (int64_t t = end; t < search.steps; ++t) beams[t * row + column] = search.end_token;
  return kNoBadParent;
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
