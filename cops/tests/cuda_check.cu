// Checks the CUDA launchers against the CPU reference, and times them beside a device-to-device
// copy. With --all it also tries every float32. It needs a GPU with 5 GB free, and no TensorFlow.
// It exits 1 on a wrong result, and 2 on a CUDA error.
#include <string.h>

#include <atomic>
#include <thread>

#include "cuda/launch.h"
#include "cuda_device.h"
#include "inputs.h"
#include "reference.h"

namespace opbridge {
namespace {

std::atomic<int> failures;

template <class T>
bool SameBits(T a, T b) {
  return memcmp(&a, &b, sizeof a) == 0;
}

// Runs an activation on all but the first `skip` features and the last, whose outputs must stay
// untouched. The gradients are 1 or -1 in a pattern with no period, so that reading one from the
// wrong offset gives a wrong result.
template <class T>
void CheckActivation(Activation activation, const std::vector<T>& features, int skip,
                     bool in_place) {
  const int64_t count = features.size() - skip - 1;
  const auto sign = [](int64_t i) { return __builtin_parityll(i) ? -1 : 1; };
  std::vector<T> signs(features.size());
  for (size_t i = 0; i < signs.size(); ++i) signs[i] = Narrow<T>(sign(i));
  const std::vector<T> before = in_place ? features : std::vector<T>(signs.size(), Narrow<T>(-7));
  const DeviceArray<T> x(features), gradients(signs), y(before);
  Check(LaunchActivation<T>(Stream(), activation, count, y.data + skip, gradients.data + skip,
                            (in_place ? y : x).data + skip));
  std::vector<T> got = y.Read();
  const bool kept = SameBits(got.back(), before.back()) && (!skip || SameBits(got[0], before[0]));
  if (activation >= kGeluTanhGrad) {
    for (size_t i = 0; i < got.size(); ++i) got[i] = Narrow<T>(Widen(got[i]) * sign(i));
  }
  const int64_t wrong = FirstInaccurate(activation, count, &features[skip], &got[skip]);
  if (wrong < 0 && kept) return;
  printf("WRONG: %s %s of %ld elements, ", Format<T>::kName, kActivationNames[activation], count);
  if (kept) {
    printf("at %a\n", Widen(features[skip + wrong]));
  } else {
    printf("which wrote beside them\n");
  }
  ++failures;
}

template <class T>
void CheckActivations() {
  for (int64_t count : {0, 1, 7, 8, 9, 2049, 1000003}) {
    for (int skip : {0, 1}) {
      const std::vector<T> features = SampleFeatures<T>(skip + count + 1, 9);
      for (int a = 0; a < kActivations; ++a) {
        for (bool in_place : {false, true}) {
          CheckActivation(Activation(a), features, skip, in_place);
        }
      }
    }
  }
}

void CheckEveryFloat() {
  constexpr int64_t kBlock = 1 << 22;
  std::atomic<int64_t> next{0};
  std::vector<std::thread> workers(std::thread::hardware_concurrency());
  for (std::thread& worker : workers) {
    worker = std::thread([&] {
      std::vector<float> x(kBlock + 1);
      for (int64_t first; (first = next.fetch_add(kBlock)) <= UINT32_MAX;) {
        for (int64_t i = 0; i < kBlock; ++i) x[i] = BitCast<float>(uint32_t(first + i));
        for (int a = 0; a < kActivations; ++a) CheckActivation(Activation(a), x, 0, false);
      }
    });
  }
  for (std::thread& worker : workers) worker.join();
}

// Checks more elements than an int32 can count. They are not aligned, so each thread loads single
// elements and not packs, and must loop to cover them all.
void CheckHugeTensor() {
  constexpr int64_t kCount = (int64_t{1} << 31) + 9;
  const Half feature = Narrow<Half>(-1);
  const DeviceArray<Half> x(std::vector<Half>(kCount + 1, feature));
  Check(LaunchActivation<Half>(Stream(), kMish, kCount, x.data + 1, nullptr, x.data + 1));
  const std::vector<Half> got = x.Read();
  if (FirstInaccurate(kMish, 1, &feature, &got[1]) < 0 &&
      std::all_of(got.begin() + 1, got.end(), [&](Half y) { return y.bits == got[1].bits; })) {
    return;
  }
  printf("WRONG: float16 mish of %ld elements\n", kCount);
  ++failures;
}

struct DeviceSearch {
  const DeviceArray<int32_t> ids, parents, lengths, beams;
  const DeviceArray<uint64_t> verdict{std::vector<uint64_t>(1)};
  BeamSearch search;

  explicit DeviceSearch(const RandomSearch& input)
      : ids(input.step_ids),
        parents(input.parent_ids),
        lengths(input.lengths),
        beams(std::vector<int32_t>(ids.size, -7)),
        search(input.search) {
    search.step_ids = ids.data, search.parent_ids = parents.data, search.lengths = lengths.data;
  }

  const char* Launch() const {
    return LaunchGatherTree(Stream(), search, beams.data, verdict.data);
  }
};

void CheckGatherTree(const RandomSearch& input) {
  std::vector<int32_t> want(input.step_ids.size());
  const int64_t want_bad = ReferenceGatherTree(input.search, want.data());
  const DeviceSearch on_device(input);
  const BeamSearch& search = on_device.search;
  BadParent bad;
  Check(on_device.Launch());
  Check(AwaitBadParent(Stream(), search, on_device.verdict.data, &bad));
  if (bad.offset == want_bad &&
      (want_bad < 0 ? on_device.beams.Read() == want : bad.value == input.parent_ids[want_bad])) {
    return;
  }
  printf("WRONG: gather_tree [%ld %ld %ld]\n", search.steps, search.batch, search.width);
  ++failures;
}

// Prints each activation's bandwidth as a share of a copy's.
template <class T>
void TimeActivations() {
  constexpr size_t kBytes = 512 << 20, kCount = kBytes / sizeof(T);  // far more than any L2 cache
  std::vector<T> values(kCount);
  for (size_t i = 0; i < kCount; ++i) values[i] = Narrow<T>(static_cast<float>(i % 1009) / 126 - 4);
  const DeviceArray<T> x(values), gradients(values), y(values);
  const float copy = Time(
      [&] { return cudaMemcpyAsync(y.data, x.data, kBytes, cudaMemcpyDeviceToDevice, Stream()); });
  printf("| %s | %.0f |", Format<T>::kName, 2 * kBytes / copy / 1e6);
  for (int a = 0; a < kActivations; ++a) {
    const float kernel = Time([&] {
      return LaunchActivation<T>(Stream(), Activation(a), kCount, y.data, gradients.data, x.data);
    });
    const int arrays = a < kGeluTanhGrad ? 2 : 3;
    printf(" %.0f%% |", 100 * (arrays / kernel) / (2 / copy));
  }
  printf("\n");
}

void TimeGatherTree(int steps, int batch, int width, std::mt19937& random) {
  RandomSearch input(steps, batch, width, 0, random);
  std::fill(input.lengths.begin(), input.lengths.end(), steps);
  const DeviceSearch on_device(input);
  printf("gather_tree of %d steps, batch %d and %d beams: %.0f microseconds\n", steps, batch, width,
         1000 * Time([&] { return on_device.Launch(); }));
}

}  // namespace
}  // namespace opbridge

int main(int argc, char** argv) {
  using namespace opbridge;
  cudaDeviceProp device;
  Check(cudaGetDeviceProperties(&device, 0));
  printf("%s\n\n| Type | A copy's GB/s |", device.name);
  for (const char* name : kActivationNames) printf(" %s |", name);
  printf("\n|---|--:|--:|--:|--:|--:|--:|--:|\n");
  TimeActivations<Half>();
  TimeActivations<float>();
  TimeActivations<double>();
  printf("\n");
  std::mt19937 random(10);
  TimeGatherTree(128, 32, 4, random);
  TimeGatherTree(512, 1024, 16, random);

  CheckActivations<Half>();
  CheckActivations<float>();
  CheckActivations<double>();
  CheckHugeTensor();
  for (int round = 0; round < 300; ++round) {
    const int steps = 1 + random() % 40, batch = 1 + random() % 70, width = 1 + random() % 12;
    CheckGatherTree(RandomSearch(steps, batch, width, round % 3, random));
  }
  if (argc > 1 && strcmp(argv[1], "--all") == 0) CheckEveryFloat();
  printf("\n%d wrong results\n", failures.load());
  return failures > 0;
}
