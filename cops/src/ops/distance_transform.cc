// The exact transform in two passes: distances along each column, then, along each row, the least
// of column[j]^2 + (x - j)^2. Where distances are short, vectors try every j nearby. Other rows
// take the lower envelope of a parabola for each column, in linear time. Both are exact up to the
// square root, so the choice does not show in the result.
#include "base/pixels.h"
#include "simd/vector.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// The distance in a column that has no zero.
constexpr uint32_t kNoZero = INT32_MAX;

// Fills `count` adjacent columns, whose rows are `stride` apart.
void MeasureColumns(const uint8_t* __restrict pixels, int64_t height, int64_t stride, int64_t count,
                    uint32_t* __restrict columns) {
  for (int64_t x = 0; x < count; ++x) columns[x] = pixels[x] ? kNoZero : 0;
  for (int64_t y = 1; y < height; ++y) {
    uint32_t* row = columns + y * stride;
    for (int64_t x = 0; x < count; ++x) {
      const uint32_t from_above = Min(row[x - stride] + 1, kNoZero);
      row[x] = pixels[y * stride + x] ? from_above : 0;
    }
  }
  for (int64_t y = height - 2; y >= 0; --y) {
    uint32_t* row = columns + y * stride;
    for (int64_t x = 0; x < count; ++x) row[x] = Min(row[x], row[x + stride] + 1);
  }
}

// The squared distance from x to a column's nearest zero, as x^2 - 2 * column * x + offset.
struct Parabola {
  int64_t column, offset;

  int64_t At(int64_t x) const { return x * (x - 2 * column) + offset; }
};

// Says whether b is nowhere below both a, on its left, and c, on its right.
bool Hidden(const Parabola& a, const Parabola& b, const Parabola& c) {
  return static_cast<__int128>(c.offset - b.offset) * (b.column - a.column) <=
         static_cast<__int128>(b.offset - a.offset) * (c.column - b.column);
}

// Puts in `envelope` the parabolas of one row and channel that are ever the least, and counts them.
int64_t FindEnvelope(const uint32_t* columns, int64_t width, int64_t stride, Parabola* envelope) {
  int64_t count = 0;
  for (int64_t x = 0; x < width; ++x) {
    const int64_t distance = columns[x * stride];
    if (distance == kNoZero) continue;
    const Parabola next = {x, x * x + distance * distance};
    while (count >= 2 && Hidden(envelope[count - 2], envelope[count - 1], next)) --count;
    envelope[count++] = next;
  }
  return count;
}

// What a plane without a zero is filled with: the root of the type's largest value.
template <class T>
constexpr Wide<T> kNoZeroDistance = 255.875f;
template <>
constexpr float kNoZeroDistance<float> = 0x1.fffffep63f;
template <>
constexpr double kNoZeroDistance<double> = 0x1.fffffffffffffp511;

template <class T>
void MeasureRow(const uint32_t* columns, int64_t width, int64_t stride, Parabola* envelope,
                T* out) {
  const int64_t count = FindEnvelope(columns, width, stride, envelope);
  if (count == 0) {
    for (int64_t x = 0; x < width; ++x) out[x * stride] = Narrow<T>(kNoZeroDistance<T>);
    return;
  }
  for (int64_t x = 0, least = 0; x < width; ++x) {
    while (least + 1 < count && envelope[least + 1].At(x) <= envelope[least].At(x)) ++least;
    out[x * stride] = Narrow<T>(Sqrt(static_cast<Wide<T>>(envelope[least].At(x))));
  }
}

// Offsets are tried in rounds of kRound, and up to kReach, past which the envelope is quicker.
constexpr int kRound = 4;
template <class T>
constexpr int kReach = 8 * kLanes<T>;

// Fills a row of `size` elements, or gives up at a distance past kReach. `squares` has room for the
// row, and infinities on both sides of it, as far as `offsets` columns and a vector more.
template <class T>
bool SearchRow(const uint32_t* columns, int64_t size, int64_t channels, int offsets,
               Wide<T>* squares, T* out) {
  for (int64_t i = 0; i < size; ++i) {
    const auto distance = static_cast<Wide<T>>(static_cast<int32_t>(columns[i]));
    squares[i] = distance * distance;
  }
  for (int64_t i = 0; i < size; i += kLanes<T>) {
    const int64_t count = Min<int64_t>(kLanes<T>, size - i);
    Vec<T> least = Load(squares + i, count);
    for (int k = 1; k <= offsets && Any(least > static_cast<Wide<T>>(k * k));) {
#pragma GCC unroll 4
      for (int step = 0; step < kRound; ++step, ++k) {
        const auto nearer = Min(Load(squares + i - k * channels), Load(squares + i + k * channels));
        least = Min(least, nearer + static_cast<Wide<T>>(k * k));
      }
    }
    if (Any(least > static_cast<Wide<T>>(kReach<T> * kReach<T>))) return false;
    Store(out + i, Sqrt(least), count);
  }
  return true;
}

template <class T>
struct DistanceTransformKernel {
  void Compute(Context& context) const {
    const auto images = context.Input<uint8_t>(0);
    if (!CheckPixels(context, "images", images.shape, 4)) return;
    const auto out = context.Output<T>(0, images.shape);
    if (!context.ok() || out.size() == 0) return;

    const int64_t batch = out.shape[0], height = out.shape[1], width = out.shape[2];
    const int64_t channels = out.shape[3], row = width * channels;
    const Parallel rows(batch * height, 2.0 * row);
    const int offsets = Min<int64_t>(kReach<T>, (width - 1 + kRound - 1) / kRound * kRound);
    const int64_t margin = offsets * channels + kLanes<T>, padded = row + 2 * margin;
    Wide<T>* squares = context.Scratch<Wide<T>>({rows.threads(), padded});
    uint32_t* columns = context.Scratch<uint32_t>(out.shape);
    Parabola* envelopes = context.Scratch<Parabola>({rows.threads(), width});
    if (!context.ok()) return;
    for (int64_t i = 0; i < rows.threads() * padded; ++i) squares[i] = __builtin_inff();

    constexpr int64_t kStrip = 256;
    const int64_t strips = (row + kStrip - 1) / kStrip;
    ParallelFor(batch * strips, 0.4 * height * Min(row, kStrip), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t x = i % strips * kStrip, at = i / strips * height * row + x;
        MeasureColumns(&images[at], height, row, Min(kStrip, row - x), columns + at);
      }
    });
    rows.Run([&](int64_t begin, int64_t end, int thread) {
      for (int64_t at = begin * row; at < end * row; at += row) {
        Wide<T>* own = squares + thread * padded + margin;
        if (SearchRow(columns + at, row, channels, offsets, own, &out[at])) continue;
        for (int64_t c = 0; c < channels; ++c) {
          MeasureRow(columns + at + c, width, channels, envelopes + thread * width, &out[at + c]);
        }
      }
    });
  }
};

OPBRIDGE_FLOAT_KERNELS("Addons>EuclideanDistanceTransform", DistanceTransformKernel, "dtype");

}  // namespace
}  // namespace opbridge
