// Every float operation here is unfused and in Addons' order, which decides the pixel that a tie
// picks and the integer that a blend truncates to.
#include <limits>

#include "simd/vector.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Output pixels are mapped this many at a time.
constexpr int kSpan = 64;

// Where a span of output pixels samples the image.
struct Points {
  float x[kSpan], y[kSpan];
};

void Project(const float* t, int32_t first_column, int32_t row, int64_t count, Points* points) {
  const float y = static_cast<float>(row);
  const F32 outside = Splat<F32>(-2);
  Vec<uint32_t> lanes;
  for (int i = 0; i < kLanes<float>; ++i) lanes[i] = i;
  for (int i = 0; i < count; i += kLanes<float>) {
    const I32 columns = BitCast<I32>(lanes + static_cast<uint32_t>(first_column + i));
    const F32 x = __builtin_convertvector(columns, F32);
    const F32 k = t[6] * x + t[7] * y + 1.0f;
    Store(points->x + i, k == 0 ? outside : (t[0] * x + t[1] * y + t[2]) / k);
    Store(points->y + i, k == 0 ? outside : (t[3] * x + t[4] * y + t[5]) / k);
  }
}

// No image is this large, and every float below it converts to int64_t.
constexpr float kFar = 0x1p62f;

template <class T>
struct Image {
  const T* data;
  int64_t height, width, channels;

  // The pixel's channels, or null outside the image.
  const T* At(int64_t y, int64_t x) const {
    const bool inside = static_cast<uint64_t>(y) < static_cast<uint64_t>(height) &&
                        static_cast<uint64_t>(x) < static_cast<uint64_t>(width);
    return inside ? data + (y * width + x) * channels : nullptr;
  }
};

// Rounds halves away from zero. Whatever is outside every image, NaN included, gives -1.
int64_t Round(float x) {
  return x > -0.5f && x < kFar ? static_cast<int64_t>(x + 0x1.fffffep-2f) : -1;
}

template <class T>
void SampleNearest(const Image<T> image, const Points& points, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i, out += image.channels) {
    const T* pixel = image.At(Round(points.y[i]), Round(points.x[i]));
    for (int64_t c = 0; c < image.channels; ++c) out[c] = pixel ? pixel[c] : T{};
  }
}

template <class T>
OPBRIDGE_INLINE float ToFloat(T value) {
  return static_cast<float>(Widen(value));
}

// Integers truncate and saturate, and take NaN as 0.
template <class T>
OPBRIDGE_INLINE T FromFloat(float value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<float>(Limits::max())) return Limits::max();
    return value == value ? static_cast<T>(Max(value, static_cast<float>(Limits::min()))) : 0;
  } else {
    return Narrow<T>(value);
  }
}

// The two rows or columns that a coordinate lies between, and their weights.
struct Between {
  int64_t low, high;
  float low_weight, high_weight;

  explicit Between(float x) {
    if (x >= -1 && x < kFar) {
      low = x < 0 ? -1 : static_cast<int64_t>(x);
      const float floor = static_cast<float>(low), ceiling = floor + 1;
      high = static_cast<int64_t>(ceiling);
      low_weight = ceiling - x, high_weight = x - floor;
    } else {
      low = high = -1;
      low_weight = high_weight = x - x;  // NaN unless x is finite
    }
  }

  float Blend(float at_low, float at_high) const {
    return low_weight * at_low + high_weight * at_high;
  }
};

template <class T>
void SampleBilinear(const Image<T> image, const Points& points, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i, out += image.channels) {
    const Between x(points.x[i]), y(points.y[i]);
    const T *a = image.At(y.low, x.low), *b = image.At(y.low, x.high);
    const T *c = image.At(y.high, x.low), *d = image.At(y.high, x.high);
    for (int64_t k = 0; k < image.channels; ++k) {
      const auto read = [k](const T* pixel) { return pixel ? ToFloat(pixel[k]) : 0.0f; };
      out[k] = FromFloat<T>(y.Blend(x.Blend(read(a), read(b)), x.Blend(read(c), read(d))));
    }
  }
}

// Says whether the inputs are good, and if so gives the result's shape.
bool CheckInputs(Context& context, const Shape& images, const Shape& transforms,
                 const Tensor<const int32_t>& size, Shape* result) {
  if (images.rank() != 4) {
    context.InvalidArgument("images must have rank 4, but has shape {}", images);
  } else if (transforms != Shape{images[0], 8} && transforms != Shape{1, 8}) {
    context.InvalidArgument("transforms must have shape {} or one shared row, but has {}",
                            Shape{images[0], 8}, transforms);
  } else if (size.shape != Shape{2}) {
    context.InvalidArgument("output_shape must be a vector of 2 values, but has shape {}",
                            size.shape);
  } else if (size[0] <= 0 || size[1] <= 0) {
    context.InvalidArgument("output_shape must be positive, but is {}", Shape{size[0], size[1]});
  } else {
    *result = {images[0], size[0], size[1], images[3]};
    // TensorFlow multiplies an empty tensor's dimensions too, up to the first zero.
    double elements = 1, without_zeros = 1;
    for (int i = 0; i < 4; ++i) {
      elements *= (*result)[i];
      without_zeros *= Max<int64_t>((*result)[i], 1);
    }
    if (elements > INT32_MAX || without_zeros > 0x1p62) {
      context.InvalidArgument("the result must have at most {} elements, but would have shape {}",
                              INT32_MAX, *result);
    }
  }
  return context.ok();
}

template <class T>
struct ProjectiveTransformKernel {
  bool bilinear;

  explicit ProjectiveTransformKernel(Attrs& attrs) {
    const Keyword interpolation = attrs.String("interpolation");
    bilinear = interpolation == "BILINEAR";
    if (!bilinear && interpolation != "NEAREST") {
      attrs.InvalidArgument("interpolation must be NEAREST or BILINEAR, but is '{}'",
                            interpolation.text);
    }
  }

  void Compute(Context& context) const {
    const auto images = context.Input<T>(0);
    const auto transforms = context.Input<float>(1);
    Shape shape;
    if (!CheckInputs(context, images.shape, transforms.shape, context.Input<int32_t>(2), &shape))
      return;
    const auto out = context.Output<T>(0, shape);
    if (!context.ok() || out.size() == 0) return;

    const int64_t height = shape[1], width = shape[2], channels = shape[3];
    const int64_t image_size = images.size() / shape[0];
    const auto sample = bilinear ? SampleBilinear<T> : SampleNearest<T>;
    const double nanoseconds = (bilinear ? 3.0 : 1.0) * width * (channels + 1);
    ParallelFor(shape[0] * height, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t n = row / height;
        const Image<T> image = {images.data + n * image_size, images.shape[1], images.shape[2],
                                channels};
        const float* transform = &transforms[transforms.shape[0] == 1 ? 0 : 8 * n];
        for (int64_t x = 0; x < width; x += kSpan) {
          const int64_t count = Min<int64_t>(kSpan, width - x);
          Points points;
          Project(transform, static_cast<int32_t>(x), static_cast<int32_t>(row % height), count,
                  &points);
          sample(image, points, count, &out[(row * width + x) * channels]);
        }
      }
    });
  }
};

#define PROJECTIVE_KERNEL(T)                                                           \
  OPBRIDGE_KERNEL("Addons>ImageProjectiveTransformV2", (ProjectiveTransformKernel<T>), \
                  Type<T>("dtype"))

PROJECTIVE_KERNEL(uint8_t);
PROJECTIVE_KERNEL(int32_t);
PROJECTIVE_KERNEL(int64_t);
PROJECTIVE_KERNEL(Half);
PROJECTIVE_KERNEL(float);
PROJECTIVE_KERNEL(double);

}  // namespace
}  // namespace opbridge
