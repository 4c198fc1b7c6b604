// Checks the CUDA launchers against the CPU reference, and times them beside a device-to-device
// copy. It needs a GPU, and no TensorFlow. It exits 1 on a wrong result, and 2 on a CUDA error.
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/launch.h"
#include "inputs.h"
#include "reference.h"

namespace opbridge {
namespace {

cudaStream_t stream;
int failures;

void Check(const char* error) {
  if (!error) return;
  fprintf(stderr, "cuda_check: %s\n", error);
  exit(2);
}

void Check(cudaError_t error) { Check(error == cudaSuccess ? nullptr : cudaGetErrorString(error)); }

template <class T>
struct DeviceArray {
  T* data;
  size_t size;

  explicit DeviceArray(const std::vector<T>& values) : size(values.size()) {
    Check(cudaMalloc(&data, size * sizeof(T)));
    Check(cudaMemcpy(data, values.data(), size * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data); }

  std::vector<T> Read() const {
    std::vector<T> values(size);
    Check(cudaStreamSynchronize(stream));
    Check(cudaMemcpy(values.data(), data, size * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
};

template <class T>
void CheckActivation(Activation activation, int64_t count, int offset) {
  const std::vector<T> features = SampleFeatures<T>(offset + count + 1, 9);
  const DeviceArray<T> x(features), ones(std::vector<T>(features.size(), Narrow<T>(1)));
  const DeviceArray<T> y(std::vector<T>(features.size(), Narrow<T>(-7)));
  Check(LaunchActivation<T>(stream, activation, count, y.data + offset, ones.data + offset,
                            x.data + offset));
  const std::vector<T> got = y.Read();
  const int64_t wrong = FirstInaccurate(activation, count, &features[offset], &got[offset]);
  if (wrong < 0 && Widen(got.back()) == -7) return;
  printf("WRONG: %s %s, %ld elements at offset %d, element %ld\n", Format<T>::kName,
         kActivationNames[activation], count, offset, wrong < 0 ? count : wrong);
  ++failures;
}

void CheckGatherTree(const RandomSearch& input) {
  std::vector<int32_t> want(input.step_ids.size());
  const DeviceArray<int32_t> ids(input.step_ids), parents(input.parent_ids), lengths(input.lengths);
  const DeviceArray<int32_t> beams(want);
  const DeviceArray<uint64_t> verdict(std::vector<uint64_t>(1));
  BeamSearch search = input.search;
  const int64_t want_bad = ReferenceGatherTree(search, want.data());
  search.step_ids = ids.data, search.parent_ids = parents.data, search.lengths = lengths.data;
  BadParent bad;
  Check(LaunchGatherTree(stream, search, beams.data, verdict.data));
  Check(AwaitBadParent(stream, search, verdict.data, &bad));
  if (bad.offset == want_bad &&
      (want_bad < 0 ? beams.Read() == want : bad.value == input.parent_ids[want_bad])) {
    return;
  }
  printf("WRONG: gather_tree [%ld %ld %ld]\n", search.steps, search.batch, search.width);
  ++failures;
}

// The median milliseconds that queued work takes.
template <class Launch>
float Time(const Launch& launch) {
  cudaEvent_t start, stop;
  Check(cudaEventCreate(&start));
  Check(cudaEventCreate(&stop));
  std::vector<float> times(21);
  for (float& time : times) {
    Check(launch());  // keeps the GPU busy while the timed one is queued
    Check(cudaEventRecord(start, stream));
    Check(launch());
    Check(cudaEventRecord(stop, stream));
    Check(cudaEventSynchronize(stop));
    Check(cudaEventElapsedTime(&time, start, stop));
  }
  Check(cudaEventDestroy(start));
  Check(cudaEventDestroy(stop));
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

template <class T>
void CheckAndTime() {
  constexpr size_t kBytes = 512 << 20, kCount = kBytes / sizeof(T);  // far more than any L2 cache
  std::vector<T> values(kCount);
  for (size_t i = 0; i < kCount; ++i) values[i] = Narrow<T>(static_cast<float>(i % 1009) / 126 - 4);
  const DeviceArray<T> x(values), gradients(values), y(values);
  for (int a = 0; a < kActivations; ++a) {
    const Activation activation = Activation(a);
    for (int64_t count : {0, 1, 7, 8, 9, 2049, 1000003}) {
      for (int offset : {0, 1}) CheckActivation<T>(activation, count, offset);
    }
    const float copy = Time(
        [&] { return cudaMemcpyAsync(y.data, x.data, kBytes, cudaMemcpyDeviceToDevice, stream); });
    const float kernel = Time([&] {
      return LaunchActivation<T>(stream, activation, kCount, y.data, gradients.data, x.data);
    });
    const int arrays = activation < kGeluTanhGrad ? 2 : 3;
    printf("| %s %s | %.0f | %.0f%% |\n", kActivationNames[a], Format<T>::kName,
           arrays * kBytes / kernel / 1e6, 100 * (arrays / kernel) / (2 / copy));
  }
}

}  // namespace
}  // namespace opbridge

int main() {
  using namespace opbridge;
  cudaDeviceProp device;
  Check(cudaGetDeviceProperties(&device, 0));
  Check(cudaStreamCreate(&stream));
  printf("%s\n\n| Kernel | GB/s | Of a copy's bandwidth |\n|---|--:|--:|\n", device.name);
  CheckAndTime<Half>();
  CheckAndTime<float>();
  CheckAndTime<double>();
  std::mt19937 random(10);
  for (int round = 0; round < 300; ++round) {
    const int steps = 1 + random() % 40, batch = 1 + random() % 70, width = 1 + random() % 12;
    CheckGatherTree(RandomSearch(steps, batch, width, round % 3, random));
  }
  printf("\n%d wrong results\n", failures);
  return failures > 0;
}
