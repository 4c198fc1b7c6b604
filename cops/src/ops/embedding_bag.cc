#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

// Reads the indices as int64, so that the rest is compiled once for both of their types.
template <class Index>
Tensor<const int64_t> ReadIndices(Context& context) {
  const auto indices = context.Input<Index>(0);
  if constexpr (std::is_same_v<Index, int64_t>) {
    return indices;
  } else {
    int64_t* wide = context.Scratch<int64_t>(indices.shape);
    for (int64_t i = 0, size = indices.size(); wide && i < size; ++i) wide[i] = indices[i];
    return {wide, indices.shape};
  }
}

// The inputs that both ops have.
template <class T>
struct Bags {
  Tensor<const int64_t> indices;
  Tensor<const T> params, weights;

  Bags(Context& context, const Tensor<const int64_t>& given)
      : indices(given), params(context.Input<T>(1)), weights(context.Input<T>(2)) {}

  int64_t count() const { return indices.shape[0]; }
  int64_t length() const { return indices.shape[1]; }
  int64_t vocabulary() const { return params.shape[0]; }
  int64_t width() const { return params.shape[1]; }

  bool CheckShapes(Context& context) const {
    if (indices.rank() != 2) {
      context.InvalidArgument("indices must have rank 2, but has shape {}", indices.shape);
    } else if (params.rank() != 2) {
      context.InvalidArgument("params must have rank 2, but has shape {}", params.shape);
    } else if (weights.shape != indices.shape) {
      context.InvalidArgument("weights must have the shape of indices, {}, but has {}",
                              indices.shape, weights.shape);
    }
    return context.ok();
  }

  bool CheckIndices(Context& context) const {
    const int64_t size = indices.size();
    int64_t bad = 0;
    while (bad < size && indices[bad] >= 0 && indices[bad] < vocabulary()) ++bad;
    if (bad == size) return true;
    context.InvalidArgument(
        "indices at {} is {}, but an index must be at least 0 and less than {}, the number of rows "
        "in params",
        Shape{bad / length(), bad % length()}, indices[bad], vocabulary());
    return false;
  }
};

struct Combiner {
  bool mean;

  explicit Combiner(Attrs& attrs) : mean(attrs.String("combiner") == "MEAN") {}

  // Infinite for the mean of an empty bag, which so becomes NaN.
  template <class T>
  Wide<T> Factor(int64_t length) const {
    return mean ? 1 / static_cast<Wide<T>>(length) : 1;
  }
};

template <class T>
struct EmbeddingBagKernel : Combiner {
  using Combiner::Combiner;

  void Compute(Context& context, const Tensor<const int64_t>& bag_indices) const {
    const Bags<T> in(context, bag_indices);
    if (!in.CheckShapes(context) || !in.CheckIndices(context)) return;
    const int64_t length = in.length(), width = in.width();
    const auto out = context.Output<T>(0, {in.count(), width});
    if (!context.ok() || out.size() == 0) return;

    const Wide<T> factor = Factor<T>(length);
    ParallelFor(in.count(), (length + 1) * RowNanoseconds<T>(width), [&](int64_t b, int64_t end) {
      const T* params = in.params.data;
      for (; b < end; ++b) {
        const int64_t* indices = in.indices.data + b * length;
        const T* weights = in.weights.data + b * length;
        SumRows(out.data + b * width, width, factor, length, [=](int64_t l) {
          return WeightedRow<T>{params + indices[l] * width, Widen(weights[l])};
        });
      }
    });
  }
};

template <class T>
struct EmbeddingBagGradKernel : Combiner {
  using Combiner::Combiner;

  void Compute(Context& context, const Tensor<const int64_t>& bag_indices) const {
    const Bags<T> in(context, bag_indices);
    const auto grads = context.Input<T>(3);
    if (!in.CheckShapes(context)) return;
    if (const Shape output{in.count(), in.width()}; grads.shape != output) {
      return context.InvalidArgument("grads must have the shape of the output, {}, but has {}",
                                     output, grads.shape);
    }
    if (!in.CheckIndices(context)) return;
    const auto to_params = context.Output<T>(0, in.params.shape);
    const auto to_weights = context.Output<T>(1, in.weights.shape);
    if (!context.ok()) return;
    if (to_params.size() == 0 || to_weights.size() == 0) {
      Fill(to_params.data, to_params.size(), 0);
      return Fill(to_weights.data, to_weights.size(), 0);
    }
    ToWeights(in, grads.data, to_weights.data);
    ToParams(context, in, grads.data, to_params.data);
  }

  void ToWeights(const Bags<T>& in, const T* grads, T* out) const {
    const int64_t length = in.length(), width = in.width();
    const Wide<T> factor = Factor<T>(length);
    ParallelFor(in.count(), length * RowNanoseconds<T>(width), [&](int64_t b, int64_t end) {
      for (; b < end; ++b) {
        for (int64_t i = b * length; i < (b + 1) * length; ++i) {
          const auto dot = Dot(&in.params[in.indices[i] * width], grads + b * width, width);
          out[i] = Narrow<T>(dot * factor);
        }
      }
    });
  }

  // Sorts the terms by their row of params. Each row is then written once, by one thread, and its
  // sum is in a fixed order.
  void ToParams(Context& context, const Bags<T>& in, const T* grads, T* out) const {
    const int64_t size = in.indices.size(), rows = in.vocabulary();
    const int64_t length = in.length(), width = in.width();
    int64_t* first = context.Scratch<int64_t>({rows + 1});
    auto* terms = context.Scratch<WeightedRow<T>>({size});
    if (!context.ok()) return;
    memset(first, 0, (rows + 1) * sizeof *first);
    for (int64_t i = 0; i < size; ++i) ++first[in.indices[i]];
    for (int64_t v = 0; v < rows; ++v) first[v + 1] += first[v];
    for (int64_t b = in.count() - 1; b >= 0; --b) {
      for (int64_t i = (b + 1) * length - 1; i >= b * length; --i) {
        terms[--first[in.indices[i]]] = {grads + b * width, Widen(in.weights[i])};
      }
    }

    const Wide<T> factor = Factor<T>(length);
    ParallelFor(rows, (size / rows + 2) * RowNanoseconds<T>(width), [&](int64_t v, int64_t end) {
      for (; v < end; ++v) {
        SumRows(out + v * width, width, factor, first[v + 1] - first[v],
                [row = terms + first[v]](int64_t t) { return row[t]; });
      }
    });
  }
};

template <class Kernel, class Index>
struct Indexed {
  Kernel kernel;

  explicit Indexed(Attrs& attrs) : kernel(attrs) {}

  void Compute(Context& context) const { kernel.Compute(context, ReadIndices<Index>(context)); }
};

#define OPBRIDGE_BAG_KERNELS(T, Index)                                                          \
  OPBRIDGE_KERNEL("Addons>EmbeddingBag", (Indexed<EmbeddingBagKernel<T>, Index>), Type<T>("T"), \
                  Type<Index>("Tindices"));                                                     \
  OPBRIDGE_KERNEL("Addons>EmbeddingBagGrad", (Indexed<EmbeddingBagGradKernel<T>, Index>),       \
                  Type<T>("T"), Type<Index>("Tindices"))

OPBRIDGE_BAG_KERNELS(Half, int32_t);
OPBRIDGE_BAG_KERNELS(Half, int64_t);
OPBRIDGE_BAG_KERNELS(float, int32_t);
OPBRIDGE_BAG_KERNELS(float, int64_t);
OPBRIDGE_BAG_KERNELS(double, int32_t);
OPBRIDGE_BAG_KERNELS(double, int64_t);

}  // namespace
}  // namespace opbridge
