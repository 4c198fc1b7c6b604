// Seeded inputs for the tests.
#pragma once

#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "variant.h"

namespace opbridge {

// Special values, then a mix of the range where the activations curve and of all magnitudes.
// With T = Half, the first 65,536 are every value.
template <class T>
std::vector<T> SampleFeatures(size_t count, uint64_t seed) {
  using Limits = std::numeric_limits<Wide<T>>;
  std::vector<T> values;
  if constexpr (sizeof(T) == 2) {
    for (uint32_t bits = 0; bits < 65536; ++bits) values.push_back({static_cast<uint16_t>(bits)});
  }
  for (Wide<T> x : {Wide<T>{0}, Limits::denorm_min(), Limits::min(), Limits::max(),
                    Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {Narrow<T>(x), Narrow<T>(-x)});
  }
  std::mt19937_64 random(seed);
  const double spans[] = {1, 3, 8, 50, 900};
  while (values.size() < count) {
    const double unit = std::uniform_real_distribution<double>(-1, 1)(random);
    const size_t kind = random() % 6;
    const int exponent =
        static_cast<int>(random() % (2 * Limits::max_exponent)) - Limits::max_exponent;
    values.push_back(Narrow<T>(kind < 5 ? unit * spans[kind] : std::ldexp(unit, exponent)));
  }
  values.resize(count);
  return values;
}

// A random search, with `bad_parents` parents out of range, on a followed path or not.
struct RandomSearch {
  std::vector<int32_t> step_ids, parent_ids, lengths;
  BeamSearch search;

  RandomSearch(int64_t steps, int64_t batch, int64_t width, int bad_parents, std::mt19937& random) {
    const int32_t vocabulary = 2 + random() % (4 * steps);
    for (int64_t i = 0; i < steps * batch * width; ++i) {
      step_ids.push_back(random() % vocabulary);
      parent_ids.push_back(random() % width);
    }
    for (int64_t b = 0; b < batch; ++b) {
      const int32_t choices[] = {INT32_MIN, INT32_MAX, static_cast<int32_t>(steps)};
      lengths.push_back(random() % 3 ? static_cast<int32_t>(random() % (steps + 3)) - 1
                                     : choices[random() % 3]);
    }
    const int32_t bad[] = {-1, static_cast<int32_t>(width), INT32_MIN, INT32_MAX};
    while (bad_parents-- > 0) parent_ids[random() % parent_ids.size()] = bad[random() % 4];
    search = {step_ids.data(), parent_ids.data(), lengths.data(), 1, steps, batch, width};
  }
};

}  // namespace opbridge
