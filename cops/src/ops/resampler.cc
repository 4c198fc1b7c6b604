#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Roughly what it takes to locate a point.
constexpr double kPointNanoseconds = 3;

// Checks the inputs that both ops have, and gives the shape of the forward output.
bool CheckShapes(Context& context, const Shape& data, const Shape& warp, Shape* output) {
  if (data.rank() != 4) {
    context.Unimplemented(
        "data must have rank 4, for batch, height, width and channels, but has shape {}", data);
  } else if (warp.rank() < 2) {
    context.InvalidArgument("warp must have rank 2 or more, but has shape {}", warp);
  } else if (warp[-1] != 2) {
    context.Unimplemented("the last dimension of warp must be 2, for x and y, but its shape is {}",
                          warp);
  } else if (data[0] != warp[0]) {
    context.InvalidArgument("data and warp must have the same batch size, but have {} and {}",
                            data[0], warp[0]);
  } else {
    *output = warp.Slice(0, -1).Append(data[3]);
  }
  return context.ok();
}

// The squares of four pixels around a run of points. A square's corners are the pixel at the
// floor of the point, the one to its right, the one below it, and the last.
struct Cells {
  static constexpr int kCapacity = 64;

  // Doubles hold every coordinate, size and offset exactly.
  double right[kCapacity], down[kCapacity];  // from the first corner; right is -1 if too far out
  int64_t offset[4][kCapacity];              // in the image, or -1 for a pixel outside

  bool Has(int i) const { return right[i] >= 0; }

  // Turns the coordinates in right and down, a vector at a time, into the above.
  void Locate(int count, double height, double width, double channels) {
    // Adding this rounds to an integer, and leaves it in the low bits.
    const F64 shifter = Splat<F64>(0x1.8p52), one = Splat<F64>(1);
    const auto floor = [&](F64 v) {
      const F64 nearest = v + shifter - shifter;
      return nearest > v ? nearest - one : nearest;
    };
    for (int i = 0; i < count; i += kLanes<double>) {
      const F64 x = Load(right + i), y = Load(down + i), column = floor(x), row = floor(y);
      const auto near = (x > -1) & (y > -1) & (x < width) & (y < height);
      Store(right + i, near ? x - column : -one);
      Store(down + i, y - row);
      for (int corner = 0; corner < 4; ++corner) {
        const F64 c = column + (corner & 1 ? one : F64{}), r = row + (corner & 2 ? one : F64{});
        const auto present = (c >= 0) & (r >= 0) & (c < width) & (r < height);
        const F64 at = (present ? (r * width + c) * channels : -one) + shifter;
        Store(offset[corner] + i, BitCast<Vec<int64_t>>(at) - BitCast<Vec<int64_t>>(shifter));
      }
    }
  }
};

// Inputs that are not empty.
template <class T>
struct Sampler {
  using W = Wide<T>;

  const T *data, *warp;
  int64_t batch, height, width, channels, points;
  T* zeros;  // stands for every pixel outside

  Sampler(Context& context, const Tensor<const T>& images, const Tensor<const T>& at)
      : data(images.data),
        warp(at.data),
        batch(images.shape[0]),
        height(images.shape[1]),
        width(images.shape[2]),
        channels(images.shape[3]),
        points(at.size() / 2 / batch),
        zeros(context.Scratch<T>({channels})) {
    if (zeros) memset(zeros, 0, channels * sizeof(T));
  }

  int64_t image_size() const { return height * width * channels; }
  double nanoseconds() const { return kPointNanoseconds + 2 * RowNanoseconds<T>(channels); }

  // Locates a run of points from p, counted over the batch, and returns its length. It stops at
  // `end` and at the end of an image.
  __attribute__((noinline)) int Locate(int64_t p, int64_t end, Cells* cells) const {
    const int count = Min<int64_t>(Min(end - p, points - p % points), Cells::kCapacity);
    for (int i = 0; i < count; ++i) {
      cells->right[i] = Widen(warp[2 * (p + i)]);
      cells->down[i] = Widen(warp[2 * (p + i) + 1]);
    }
    for (int i = count; i % kLanes<double> != 0; ++i) cells->right[i] = cells->down[i] = 0;
    cells->Locate(count, height, width, channels);
    return count;
  }

  // Calls inside(p, right, down, corners) or outside(p) for every point, on several threads.
  template <class Inside, class Outside>
  void ForEachPoint(Inside inside, Outside outside) const {
    ParallelFor(batch * points, nanoseconds(), [&](int64_t p, int64_t end) {
      // Copies, which no store can alias.
      const Sampler s = *this;
      const Inside visit = inside;
      for (Cells cells; p < end;) {
        const T* image = s.data + p / s.points * s.image_size();
        for (int i = 0, count = Locate(p, end, &cells); i < count; ++i, ++p) {
          if (!cells.Has(i)) {
            outside(p);
            continue;
          }
          const auto pixel = [&](int corner) {
            return cells.offset[corner][i] < 0 ? s.zeros : image + cells.offset[corner][i];
          };
          const T* const corners[] = {pixel(0), pixel(1), pixel(2), pixel(3)};
          visit(p, static_cast<W>(cells.right[i]), static_cast<W>(cells.down[i]), corners);
        }
      }
    });
  }
};

// Unlike a + t (b - a), this keeps an infinity.
template <class V>
OPBRIDGE_INLINE V Blend(V a, V b, Scalar<V> t) {
  return MulAdd(a, Splat<V>(1 - t), b * t);
}

template <class T>
struct ResamplerKernel {
  void Compute(Context& context) const {
    const auto data = context.Input<T>(0), warp = context.Input<T>(1);
    Shape shape;
    if (!CheckShapes(context, data.shape, warp.shape, &shape)) return;
    T* out = context.Output<T>(0, shape).data;
    if (!context.ok()) return;
    if (data.size() == 0 || warp.size() == 0) return Fill(out, shape.size(), 0);
    const Sampler<T> sampler(context, data, warp);
    if (!context.ok()) return;

    const int64_t channels = sampler.channels;
    sampler.ForEachPoint(
        [=](int64_t p, Wide<T> right, Wide<T> down, const T* const* corners) {
          ForEachVector<T>(channels, [&](int64_t c, auto... count) {
            const auto d = [&](int i) { return Load(corners[i] + c, count...); };
            const Vec<T> top = Blend(d(0), d(1), right), bottom = Blend(d(2), d(3), right);
            Store(out + p * channels + c, Blend(top, bottom, down), count...);
          });
        },
        [=](int64_t p) { memset(out + p * channels, 0, channels * sizeof(T)); });
  }
};

template <class T>
struct ResamplerGradKernel {
  using W = Wide<T>;

  void Compute(Context& context) const {
    const auto data = context.Input<T>(0), warp = context.Input<T>(1), grads = context.Input<T>(2);
    Shape shape;
    if (!CheckShapes(context, data.shape, warp.shape, &shape)) return;
    if (grads.shape != shape) {
      return context.InvalidArgument(
          "grad_output must have the shape of the output, {}, but has {}", shape, grads.shape);
    }
    T* to_data = context.Output<T>(0, data.shape).data;
    T* to_warp = context.Output<T>(1, warp.shape).data;
    if (!context.ok()) return;
    if (data.size() == 0 || warp.size() == 0) {
      Fill(to_data, data.size(), 0);
      return Fill(to_warp, warp.size(), 0);
    }
    const Sampler<T> sampler(context, data, warp);
    if (!context.ok()) return;
    ToWarp(sampler, grads.data, to_warp);
    ToData(context, sampler, grads.data, to_data);
  }

  static void ToWarp(const Sampler<T>& sampler, const T* grads, T* out) {
    const int64_t channels = sampler.channels;
    sampler.ForEachPoint(
        [=](int64_t p, Wide<T> right, Wide<T> down, const T* const* corners) {
          Vec<T> x{}, y{};
          ForEachVector<T>(channels, [&](int64_t c, auto... count) {
            const auto load = [&](const T* row) { return Load(row + c, count...); };
            const Vec<T> d0 = load(corners[0]), d1 = load(corners[1]), d2 = load(corners[2]);
            const Vec<T> d3 = load(corners[3]), g = load(grads + p * channels);
            x = MulAdd(g, Blend(d1 - d0, d3 - d2, down), x);
            y = MulAdd(g, Blend(d2 - d0, d3 - d1, right), y);
          });
          out[2 * p] = Narrow<T>(SumLanes<W>(x));
          out[2 * p + 1] = Narrow<T>(SumLanes<W>(y));
        },
        [=](int64_t p) { out[2 * p] = out[2 * p + 1] = T{}; });
  }

  // One thread takes a whole image, so each pixel's sum is in the order of the points.
  static void ToData(Context& context, const Sampler<T>& sampler, const T* grads, T* out) {
    const int64_t size = sampler.image_size();
    const Parallel images(sampler.batch,
                          sampler.points * sampler.nanoseconds() + RowNanoseconds<T>(size));
    if constexpr (std::is_same_v<T, W>) {
      images.Run([&](int64_t b, int64_t end, int) {
        for (; b < end; ++b) Scatter(sampler, b, grads, out + b * size);
      });
    } else {
      W* scratch = context.Scratch<W>({images.threads(), size});
      if (!context.ok()) return;
      images.Run([&](int64_t b, int64_t end, int thread) {
        for (W* sums = scratch + thread * size; b < end; ++b) {
          Scatter(sampler, b, grads, sums);
          ForEachVector<T>(size, [&](int64_t i, auto... count) {
            Store(out + b * size + i, Load(sums + i, count...), count...);
          });
        }
      });
    }
  }

  static void Scatter(const Sampler<T>& sampler, int64_t b, const T* grads, W* image) {
    const int64_t channels = sampler.channels, end = (b + 1) * sampler.points;
    memset(image, 0, sampler.image_size() * sizeof(W));
    Cells cells;
    for (int64_t p = b * sampler.points; p < end;) {
      for (int i = 0, count = sampler.Locate(p, end, &cells); i < count; ++i, ++p) {
        if (!cells.Has(i)) continue;
        const W right = static_cast<W>(cells.right[i]), down = static_cast<W>(cells.down[i]);
        const W weights[] = {(1 - down) * (1 - right), (1 - down) * right, down * (1 - right),
                             down * right};
        const auto spread = [&](auto g, auto add) {
#pragma GCC unroll 4
          for (int corner = 0; corner < 4; ++corner) {
            if (const int64_t at = cells.offset[corner][i]; at >= 0)
              add(image + at, g * weights[corner]);
          }
        };
        const T* g = grads + p * channels;
        int64_t c = 0;
        for (; c + kLanes<T> <= channels; c += kLanes<T>) {
          spread(Load(g + c), [c](W* pixel, Vec<T> v) { Store(pixel + c, Load(pixel + c) + v); });
        }
        // A partial store would stall the next point's load of the same pixel.
        for (; c < channels; ++c) spread(Widen(g[c]), [c](W* pixel, W v) { pixel[c] += v; });
      }
    }
  }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Resampler", ResamplerKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>ResamplerGrad", ResamplerGradKernel, "T");

}  // namespace
}  // namespace opbridge
