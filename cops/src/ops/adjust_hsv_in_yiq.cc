#include <math.h>

#include "math/scalar.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

struct Matrix {
  float at[3][3];
};

constexpr Matrix kYiqFromRgb = {
    {{0.299f, 0.587f, 0.114f}, {0.596f, -0.274f, -0.322f}, {0.211f, -0.523f, 0.312f}}};
constexpr Matrix kRgbFromYiq = {
    {{1, 0.95617069f, 0.62143257f}, {1, -0.2726886f, -0.64681324f}, {1, -1.103744f, 1.70062309f}}};

OPBRIDGE_INLINE float Dot(const float (&row)[3], float a, float b, float c) {
  return row[0] * a + row[1] * b + row[2] * c;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) product.at[i][j] = Dot(a.at[i], b.at[0][j], b.at[1][j], b.at[2][j]);
  }
  return product;
}

// The compiler vectorises this loop, with shuffles between pixels and channels.
void Multiply(const Matrix matrix, int64_t pixels, const float* __restrict in,
              float* __restrict out) {
  for (int64_t i = 0; i < 3 * pixels; i += 3) {
    const float red = in[i], green = in[i + 1], blue = in[i + 2];
    out[i] = Dot(matrix.at[0], red, green, blue);
    out[i + 1] = Dot(matrix.at[1], red, green, blue);
    out[i + 2] = Dot(matrix.at[2], red, green, blue);
  }
}

float ScalarInput(Context& context, int index, const char* name) {
  const auto input = context.Input<float>(index);
  if (input.rank() != 0) {
    context.InvalidArgument("{} must be a scalar, but has shape {}", name, input.shape);
  }
  return context.ok() ? input[0] : 0;
}

struct AdjustHsvInYiqKernel {
  void Compute(Context& context) const {
    const auto images = context.Input<float>(0);
    if (images.rank() < 3) {
      return context.InvalidArgument("images must have rank 3 or more, but has shape {}",
                                     images.shape);
    }
    if (images.shape[-1] != 3) {
      return context.InvalidArgument(
          "images must have 3 channels in its last dimension, but has shape {}", images.shape);
    }
    const float angle = ScalarInput(context, 1, "delta_h");
    const float saturation = ScalarInput(context, 2, "scale_s");
    const float value = ScalarInput(context, 3, "scale_v");
    const auto out = context.Output<float>(0, images.shape);
    if (!context.ok() || out.size() == 0) return;

    const float chroma = value * saturation, cos = chroma * cosf(angle), sin = chroma * sinf(angle);
    const Matrix adjust = {{{value, 0, 0}, {0, cos, -sin}, {0, sin, cos}}};
    const Matrix matrix = kRgbFromYiq * adjust * kYiqFromRgb;

    constexpr int64_t kBlock = 64;  // pixels: whole vectors, and whole cache lines
    const int64_t pixels = out.size() / 3;
    ParallelFor((pixels + kBlock - 1) / kBlock, 0.6 * kBlock, [&](int64_t first, int64_t last) {
      const int64_t begin = first * kBlock, end = Min(last * kBlock, pixels);
      Multiply(matrix, end - begin, &images[3 * begin], &out[3 * begin]);
    });
  }
};

OPBRIDGE_KERNEL("Addons>AdjustHsvInYiq", (AdjustHsvInYiqKernel), Type<float>("T"));

}  // namespace
}  // namespace opbridge
