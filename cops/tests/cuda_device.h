// Device memory and timing for cuda_check. A CUDA error ends the process with status 2.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include <algorithm>
#include <vector>

namespace opbridge {

inline void Check(const char* error) {
  if (!error) return;
  fprintf(stderr, "cuda_check: %s\n", error);
  exit(2);
}

inline void Check(cudaError_t error) {
  Check(error == cudaSuccess ? nullptr : cudaGetErrorString(error));
}

// Like TensorFlow's, this stream does not wait for the default one.
inline cudaStream_t Stream() {
  static const cudaStream_t stream = [] {
    cudaStream_t made;
    Check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    return made;
  }();
  return stream;
}

template <class T>
struct DeviceArray {
  T* data;
  size_t size;

  explicit DeviceArray(const std::vector<T>& values) : size(values.size()) {
    Check(cudaMalloc(&data, size * sizeof(T)));
    Copy(data, values.data());
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data); }

  std::vector<T> Read() const {
    std::vector<T> values(size);
    Copy(values.data(), data);
    return values;
  }

 private:
  void Copy(T* to, const T* from) const {
    Check(cudaMemcpyAsync(to, from, size * sizeof(T), cudaMemcpyDefault, Stream()));
    Check(cudaStreamSynchronize(Stream()));
  }
};

// The median milliseconds that queued work takes.
template <class Launch>
float Time(const Launch& launch) {
  cudaEvent_t start, stop;
  Check(cudaEventCreate(&start));
  Check(cudaEventCreate(&stop));
  std::vector<float> times(21);
  for (float& time : times) {
    Check(launch());  // keeps the GPU busy while the timed one is queued
    Check(cudaEventRecord(start, Stream()));
    Check(launch());
    Check(cudaEventRecord(stop, Stream()));
    Check(cudaEventSynchronize(stop));
    Check(cudaEventElapsedTime(&time, start, stop));
  }
  Check(cudaEventDestroy(start));
  Check(cudaEventDestroy(stop));
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace opbridge
