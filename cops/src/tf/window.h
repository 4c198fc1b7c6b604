// Where the window of a convolution or a pooling lies on images of shape [batch, height, width,
// channels].
#pragma once

#include "math/scalar.h"
#include "tf/kernel.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Along one axis, tap t of output o reads the input at Start(o) + t * dilation, if that is inside.
struct WindowAxis {
  int64_t input, output, taps, stride, dilation;
  int64_t before;  // the padding

  int64_t extent() const { return (taps - 1) * dilation + 1; }
  int64_t Start(int64_t o) const { return o * stride - before; }

  // The taps [FirstTap, EndTap) of an output are inside the input. If there are none, EndTap may be
  // less than FirstTap.
  int64_t FirstTap(int64_t o) const { return Start(o) < 0 ? CeilDiv(-Start(o), dilation) : 0; }
  int64_t EndTap(int64_t o) const {
    const int64_t room = input - Start(o);
    return room >= extent() ? taps : room > 0 ? CeilDiv(room, dilation) : 0;
  }
};

struct Window {
  int64_t batch;
  WindowAxis rows, columns;

  Shape Result(int64_t channels) const { return {batch, rows.output, columns.output, channels}; }
};

// The attrs strides, padding, paddings and, if the op has it, dilations.
class WindowAttrs {
 public:
  // These keep the arithmetic far from overflow.
  static constexpr int64_t kMaxStep = 65536, kMaxSide = INT32_MAX;

  explicit WindowAttrs(Attrs& attrs, bool dilated = true)
      : same_(attrs.String("padding") == "SAME") {
    Read(attrs, "strides", 1, strides_);
    if (dilated) Read(attrs, "dilations", 1, dilations_);
    Read(attrs, "paddings", 0, paddings_);
  }

  // Reads an attr that has exactly kCount values, from `least` to kMaxStep.
  template <int kCount>
  static void Read(Attrs& attrs, const char* name, int64_t least, int64_t (&values)[kCount]) {
    const Shape list = attrs.Ints(name);
    bool good = list.rank() == kCount;
    for (int i = 0; good && i < kCount; ++i) {
      values[i] = list[i];
      good = least <= values[i] && values[i] <= kMaxStep;
    }
    if (good) return;
    attrs.InvalidArgument("{} must be {} numbers from {} to {}, but is {}", name, kCount, least,
                          kMaxStep, list);
  }

  bool same() const { return same_; }

  // Lays a window of at least one tap each way on x, which has rank 4. The result means nothing
  // after an error.
  Window Place(Errors& errors, const Shape& x, int64_t height, int64_t width) const {
    if (x[1] > kMaxSide || x[2] > kMaxSide) {
      errors.InvalidArgument("images of shape {} are too large", x);
      return {};
    }
    const Window window{x[0], PlaceAxis(0, x[1], height), PlaceAxis(1, x[2], width)};
    if (window.rows.output < 0 || window.columns.output < 0) {
      errors.InvalidArgument("a window of {} does not fit x, of shape {}", Shape{height, width}, x);
    }
    return window;
  }

 private:
  WindowAxis PlaceAxis(int i, int64_t input, int64_t taps) const {
    WindowAxis axis{input, 0, taps, strides_[i], dilations_[i], paddings_[2 * i]};
    if (same_) {
      axis.output = CeilDiv(input, axis.stride);
      axis.before = Max<int64_t>((axis.output - 1) * axis.stride + axis.extent() - input, 0) / 2;
    } else {
      // As in TensorFlow, this rounds towards 0, so a window that is too large by less than two
      // strides gives no outputs, and no error.
      const int64_t padded = input + axis.before + paddings_[2 * i + 1];
      axis.output = (padded - axis.extent() + axis.stride) / axis.stride;
    }
    return axis;
  }

  bool same_;
  int64_t strides_[2] = {}, dilations_[2] = {1, 1};
  int64_t paddings_[4] = {};  // top, bottom, left, right
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
