// The kernel of a depthwise convolution, for the ops that have one.
#pragma once

#include "simd/activate.h"
#include "tf/window.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Some channels of one image. A stride is the distance from one pixel, or one tap, to the next.
struct Depthwise {
  WindowAxis rows, columns;
  int64_t channels;
  LayerActivation activation;
  const float *weights, *bias;
  int64_t weights_stride;
  const float* x;  // from the row x_row on
  int64_t x_row, x_stride;
  int64_t y_stride;

  // Computes the columns [begin, end) of a row of the result, the first of them at y.
  void Compute(int64_t row, int64_t begin, int64_t end, float* y) const;

  // Roughly what one pixel of the result takes.
  double Nanoseconds() const {
    return 2 + static_cast<double>(channels) / kLanes<float> *
                   (1 + 0.3 * static_cast<double>(rows.taps * columns.taps));
  }
};

// Returns the values with each repeated a number of times, or null after an error.
const float* Repeated(Context& context, const Tensor<const float>& values, int64_t times);

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
