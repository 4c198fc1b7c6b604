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

// The square of four pixels around a point: (row, column), then right, down, and both.
template <class T>
struct Cell {
  int64_t offset[4];  // in the image
  bool present[4];    // false outside it
  Wide<T> right, down;

  Wide<T> Weight(int corner) const {
    return (corner & 2 ? down : 1 - down) * (corner & 1 ? right : 1 - right);
  }
};

// The sizes of inputs that are not empty.
template <class T>
struct Sampler {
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

  // Says whether point p, counted over the batch, is near enough to the image to have a cell.
  OPBRIDGE_INLINE bool Locate(int64_t p, Cell<T>* cell) const {
    // Every size is exact as a double, and so is every coordinate.
    const double x = Widen(warp[2 * p]), y = Widen(warp[2 * p + 1]);
    if (!(x > -1 && y > -1 && x < static_cast<double>(width) && y < static_cast<double>(height))) {
      return false;
    }
    const int64_t column = static_cast<int64_t>(x) - (x < 0),
                  row = static_cast<int64_t>(y) - (y < 0);
    const int64_t at = (row * width + column) * channels, below = at + width * channels;
    const bool top = row >= 0, bottom = row + 1 < height;
    const bool left = column >= 0, right = column + 1 < width;
    *cell = {{at, at + channels, below, below + channels},
             {top && left, top && right, bottom && left, bottom && right},
             static_cast<Wide<T>>(x - static_cast<double>(column)),
             static_cast<Wide<T>>(y - static_cast<double>(row))};
    return true;
  }

  // Calls inside(p, cell, corners) or outside(p) for every point, on several threads.
  template <class Inside, class Outside>
  void ForEachPoint(Inside inside, Outside outside) const {
    ParallelFor(batch * points, nanoseconds(), [&](int64_t p, int64_t end) {
      const Sampler s = *this;  // a copy that no store can alias
      for (int64_t b = p / s.points; p < end; ++b) {
        const T* image = s.data + b * s.image_size();
        for (const int64_t stop = Min(end, (b + 1) * s.points); p < stop; ++p) {
          Cell<T> cell;
          if (!s.Locate(p, &cell)) {
            outside(p);
            continue;
          }
          const auto pixel = [&](int i) {
            return cell.present[i] ? image + cell.offset[i] : s.zeros;
          };
          const T* const corners[] = {pixel(0), pixel(1), pixel(2), pixel(3)};
          inside(p, cell, corners);
        }
      }
    });
  }
};

// Calls step(c) for each whole vector of a row, then step(c, count) for the rest.
template <class T, class Step>
OPBRIDGE_INLINE void ForEachVector(int64_t width, Step step) {
  int64_t c = 0;
  for (; c + kLanes<T> <= width; c += kLanes<T>) step(c);
  if (c < width) step(c, width - c);
}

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
        [=](int64_t p, const Cell<T>& cell, const T* const* corners) {
          ForEachVector<T>(channels, [&](int64_t c, auto... count) {
            const auto d = [&](int i) { return Load(corners[i] + c, count...); };
            const Vec<T> top = Blend(d(0), d(1), cell.right),
                         bottom = Blend(d(2), d(3), cell.right);
            Store(out + p * channels + c, Blend(top, bottom, cell.down), count...);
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
        [=](int64_t p, const Cell<T>& cell, const T* const* corners) {
          Vec<T> x{}, y{};
          ForEachVector<T>(channels, [&](int64_t c, auto... count) {
            const auto load = [&](const T* row) { return Load(row + c, count...); };
            const Vec<T> d0 = load(corners[0]), d1 = load(corners[1]), d2 = load(corners[2]);
            const Vec<T> d3 = load(corners[3]), g = load(grads + p * channels);
            x = MulAdd(g, Blend(d1 - d0, d3 - d2, cell.down), x);
            y = MulAdd(g, Blend(d2 - d0, d3 - d1, cell.right), y);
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

  static void Scatter(const Sampler<T> s, int64_t b, const T* grads, W* image) {
    memset(image, 0, s.image_size() * sizeof(W));
    for (int64_t p = b * s.points; p < (b + 1) * s.points; ++p) {
      Cell<T> cell;
      if (!s.Locate(p, &cell)) continue;
      // A partial store would stall the next point's load of the same pixel, so the rest is scalar.
      const T* g = grads + p * s.channels;
      const auto add = [&](auto term, auto add_to) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          if (cell.present[i]) add_to(image + cell.offset[i], term * cell.Weight(i));
        }
      };
      int64_t c = 0;
      for (; c + kLanes<T> <= s.channels; c += kLanes<T>) {
        add(Load(g + c), [c](W* pixel, Vec<T> v) { Store(pixel + c, Load(pixel + c) + v); });
      }
      for (; c < s.channels; ++c) add(Widen(g[c]), [c](W* pixel, W v) { pixel[c] += v; });
    }
  }
};

OPBRIDGE_FLOAT_KERNELS("Addons>Resampler", ResamplerKernel, "T");
OPBRIDGE_FLOAT_KERNELS("Addons>ResamplerGrad", ResamplerGradKernel, "T");

}  // namespace
}  // namespace opbridge
