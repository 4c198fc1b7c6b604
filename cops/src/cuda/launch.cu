#include "cuda/launch.h"

#include <cuda_runtime.h>

#include "cuda/thread.h"

namespace opbridge {
namespace {

constexpr int kBlockThreads = 256;
constexpr int64_t kMaxBlocks = 1 << 22;  // beyond this, threads loop
constexpr uint64_t kAllGood = ~uint64_t{0};

__device__ int64_t ThreadIndex() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; }
__device__ int64_t ThreadCount() { return int64_t{gridDim.x} * kBlockThreads; }

template <class Function, class T, class... In>
__global__ void __launch_bounds__(kBlockThreads)
    MapKernel(Function function, int64_t packs, int64_t count, T* out, const In*... in) {
  MapThread(ThreadIndex(), ThreadCount(), function, packs, count, out, in...);
}

__global__ void __launch_bounds__(kBlockThreads)
    GatherTreeKernel(BeamSearch search, int32_t* beams, unsigned long long* verdict) {
  for (int64_t i = ThreadIndex(); i < search.batch * search.width; i += ThreadCount()) {
    const int64_t bad = GatherBeam(search, i, beams);
    if (bad != kNoBadParent) atomicMin(verdict, static_cast<unsigned long long>(bad));
  }
}

unsigned Blocks(int64_t threads) {
  return static_cast<unsigned>(Min((threads + kBlockThreads - 1) / kBlockThreads, kMaxBlocks));
}

const char* Describe(cudaError_t error) {
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

template <class Function, class T, class... In>
const char* LaunchMap(cudaStream_t stream, Function function, int64_t count, T* out,
                      const In*... in) {
  const int64_t packs = CountPacks(count, out, in...);
  MapKernel<<<Blocks(packs > 0 ? packs : count), kBlockThreads, 0, stream>>>(function, packs, count,
                                                                             out, in...);
  return Describe(cudaGetLastError());
}

template <class T>
const char* Fetch(cudaStream_t stream, T* to, const T* from) {
  const char* error =
      Describe(cudaMemcpyAsync(to, from, sizeof(T), cudaMemcpyDeviceToHost, stream));
  return error ? error : Describe(cudaStreamSynchronize(stream));
}

}  // namespace

template <class T>
const char* LaunchActivation(cudaStream_t stream, Activation activation, int64_t count, T* out,
                             const T* gradients, const T* features) {
  if (count == 0) return nullptr;
  return VisitActivation(activation, gradients, features, [&](auto function, auto... in) {
    return LaunchMap(stream, function, count, out, in...);
  });
}

template const char* LaunchActivation(cudaStream_t, Activation, int64_t, Half*, const Half*,
                                      const Half*);
template const char* LaunchActivation(cudaStream_t, Activation, int64_t, float*, const float*,
                                      const float*);
template const char* LaunchActivation(cudaStream_t, Activation, int64_t, double*, const double*,
                                      const double*);

const char* LaunchGatherTree(cudaStream_t stream, const BeamSearch& search, int32_t* beams,
                             uint64_t* verdict) {
  const char* error = Describe(cudaMemsetAsync(verdict, 0xff, sizeof kAllGood, stream));
  if (error || search.steps == 0 || search.batch == 0 || search.width == 0) return error;
  GatherTreeKernel<<<Blocks(search.batch * search.width), kBlockThreads, 0, stream>>>(
      search, beams, reinterpret_cast<unsigned long long*>(verdict));
  return Describe(cudaGetLastError());
}

const char* AwaitBadParent(cudaStream_t stream, const BeamSearch& search, const uint64_t* verdict,
                           BadParent* bad) {
  *bad = {};
  uint64_t rank;
  const char* error = Fetch(stream, &rank, verdict);
  if (error || rank == kAllGood) return error;
  bad->offset = search.MirrorInTime(static_cast<int64_t>(rank));
  return Fetch(stream, &bad->value, search.parent_ids + bad->offset);
}

}  // namespace opbridge
