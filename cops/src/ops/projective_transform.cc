// Every float operation here is unfused and in Addons' order, which decides the pixel that a tie
// picks and the integer that a blend truncates to.
#include <limits>

#include "base/pixels.h"
#include "simd/vector.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

using U32 = Vec<uint32_t>;

// Output pixels are mapped this many at a time.
constexpr int kSpan = 64;

// From this many channels, vectors run along a pixel. Below it, they run along the span.
constexpr int kManyChannels = 8;

// An image's dimensions, whose product fits in int32.
struct Extent {
  uint32_t height, width, channels;

  // The offset of each pixel in the image, or -1 for one outside it.
  I32 Offset(I32 row, I32 column) const {
    const U32 y = BitCast<U32>(row), x = BitCast<U32>(column);
    return ((y < height) & (x < width)) ? BitCast<I32>((y * width + x) * channels) : -1;
  }
};

// No image is this large, and every float below it converts to int32.
constexpr float kFar = 0x1p31f;

I32 Truncate(F32 x) { return __builtin_convertvector(x, I32); }

// Rounds halves away from zero. Whatever is outside every image, NaN included, gives -1.
I32 Round(F32 x) { return Truncate(((x > -0.5f) & (x < kFar)) ? x + 0x1.fffffep-2f : -1.0f); }

// The two rows or columns that a coordinate lies between, and their weights.
struct Between {
  I32 low, high;
  F32 low_weight, high_weight;

  explicit Between(F32 x) {
    // Any other coordinate moves to just outside the image, or has NaN weights if it is not finite.
    const auto near = (x >= -1.0f) & (x < kFar);
    const F32 whole = __builtin_convertvector(Truncate(near ? x : 0.0f), F32);
    const F32 floor = near ? (x < 0.0f ? -1.0f : whole) : -2.0f, ceiling = floor + 1.0f;
    low = Truncate(floor), high = Truncate(ceiling);
    low_weight = near ? ceiling - x : x - x, high_weight = near ? x - floor : x - x;
  }
};

// What a span of output pixels reads. NEAREST has only the first offsets.
struct Samples {
  int32_t offsets[4][kSpan];  // top left, top right, bottom left, bottom right
  float left[kSpan], right[kSpan], top[kSpan], bottom[kSpan];
};

void Project(const float* t, const Extent image, bool bilinear, int64_t row, int64_t first_column,
             int64_t count, Samples* __restrict samples) {
  const F32 y = Splat<F32>(row), outside = Splat<F32>(-2);
  U32 lanes;
  for (int i = 0; i < kLanes<float>; ++i) lanes[i] = i;
  for (int i = 0; i < count; i += kLanes<float>) {
    const I32 columns = BitCast<I32>(lanes + static_cast<uint32_t>(first_column + i));
    const F32 x = __builtin_convertvector(columns, F32);
    const F32 k = t[6] * x + t[7] * y + 1.0f;
    const F32 from_x = k == 0 ? outside : (t[0] * x + t[1] * y + t[2]) / k;
    const F32 from_y = k == 0 ? outside : (t[3] * x + t[4] * y + t[5]) / k;
    if (!bilinear) {
      Store(samples->offsets[0] + i, image.Offset(Round(from_y), Round(from_x)));
      continue;
    }
    const Between across(from_x), down(from_y);
    Store(samples->offsets[0] + i, image.Offset(down.low, across.low));
    Store(samples->offsets[1] + i, image.Offset(down.low, across.high));
    Store(samples->offsets[2] + i, image.Offset(down.high, across.low));
    Store(samples->offsets[3] + i, image.Offset(down.high, across.high));
    Store(samples->left + i, across.low_weight), Store(samples->right + i, across.high_weight);
    Store(samples->top + i, down.low_weight), Store(samples->bottom + i, down.high_weight);
  }
}

template <class T>
struct Image {
  const T* data;
  const T* zeros;  // a pixel, which stands for all those outside
  int64_t channels;

  const T* At(int32_t offset) const { return offset < 0 ? zeros : data + offset; }
};

template <class T>
void SampleNearest(const Image<T> image, const Samples& samples, int64_t count, T* __restrict out) {
  const int64_t channels = image.channels;
  if (channels >= kManyChannels) {
    for (int64_t i = 0; i < count; ++i) {
      memcpy(out + i * channels, image.At(samples.offsets[0][i]), channels * sizeof(T));
    }
    return;
  }
  const T* pixels[kSpan];
  for (int64_t i = 0; i < count; ++i) pixels[i] = image.At(samples.offsets[0][i]);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t i = 0; i < count; ++i) out[i * channels + c] = pixels[i][c];
  }
}

// Integers truncate and saturate, and take NaN as 0.
template <class T>
OPBRIDGE_INLINE T FromFloat(float value) {
  if constexpr (std::is_integral_v<T>) {
    constexpr T kMax = std::numeric_limits<T>::max(), kMin = std::numeric_limits<T>::min();
    const float low = Max(static_cast<float>(kMin), value);
    const T truncated = static_cast<T>(low < static_cast<float>(kMax) ? low : 0.0f);
    return value >= static_cast<float>(kMax) ? kMax : truncated;
  } else {
    return Narrow<T>(value);
  }
}

// The compiler vectorises the loops around this.
template <class T>
OPBRIDGE_INLINE T Blend(const Samples& samples, int64_t i, T a, T b, T c, T d) {
  const auto across = [&](T left, T right) {
    return samples.left[i] * static_cast<float>(Widen(left)) +
           samples.right[i] * static_cast<float>(Widen(right));
  };
  return FromFloat<T>(samples.top[i] * across(a, b) + samples.bottom[i] * across(c, d));
}

template <class T>
void SampleBilinear(const Image<T> image, const Samples& samples, int64_t count,
                    T* __restrict out) {
  const int64_t channels = image.channels;
  const T* pixels[4][kSpan];
  for (int corner = 0; corner < 4; ++corner) {
    for (int64_t i = 0; i < count; ++i) pixels[corner][i] = image.At(samples.offsets[corner][i]);
  }
  if (channels >= kManyChannels) {
    for (int64_t i = 0; i < count; ++i, out += channels) {
      const T *a = pixels[0][i], *b = pixels[1][i], *c = pixels[2][i], *d = pixels[3][i];
      for (int64_t k = 0; k < channels; ++k) out[k] = Blend(samples, i, a[k], b[k], c[k], d[k]);
    }
    return;
  }
  // Whole spans, so that the loop has no tail.
  T corners[4][kSpan] = {}, blended[kSpan];
  for (int64_t k = 0; k < channels; ++k) {
    for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int corner = 0; corner < 4; ++corner) corners[corner][i] = pixels[corner][i][k];
    }
    for (int i = 0; i < kSpan; ++i) {
      blended[i] = Blend(samples, i, corners[0][i], corners[1][i], corners[2][i], corners[3][i]);
    }
    for (int64_t i = 0; i < count; ++i) out[i * channels + k] = blended[i];
  }
}

// Says whether the inputs are good, and if so gives the result's shape.
bool CheckInputs(Context& context, const Shape& images, const Shape& transforms,
                 const Tensor<const int32_t>& size, Shape* result) {
  if (!CheckPixels(context, "images", images, 4)) return false;
  if (transforms != Shape{images[0], 8} && transforms != Shape{1, 8}) {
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
    T* zeros = context.Scratch<T>({channels});
    if (!context.ok()) return;
    for (int64_t c = 0; c < channels; ++c) zeros[c] = T{};

    // An empty image can have sides past int32, and has no pixel inside.
    const auto side = [&](int i) {
      return static_cast<uint32_t>(images.size() ? images.shape[i] : 0);
    };
    const Extent extent = {side(1), side(2), side(3)};
    const int64_t image_size = images.size() / shape[0];
    const auto sample = bilinear ? SampleBilinear<T> : SampleNearest<T>;
    const double nanoseconds = (bilinear ? 1.5 : 0.5) * width * (channels + 1);
    ParallelFor(shape[0] * height, nanoseconds, [&](int64_t begin, int64_t end) {
      Samples samples = {};
      for (int64_t row = begin; row < end; ++row) {
        const int64_t n = row / height;
        const Image<T> image = {images.data + n * image_size, zeros, channels};
        const float* transform = &transforms[transforms.shape[0] == 1 ? 0 : 8 * n];
        for (int64_t x = 0; x < width; x += kSpan) {
          const int64_t count = Min<int64_t>(kSpan, width - x);
          Project(transform, extent, bilinear, row % height, x, count, &samples);
          sample(image, samples, count, &out[(row * width + x) * channels]);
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
