// A product is cut along its depth into runs, and along its columns into strips of a few panels.
// One run of one strip is computed in tiles of a few rows, whose sums stay in registers. Both
// factors stream from the second-level cache. While the tiles use the weights of one run and strip,
// they prefetch the next weights at an even pace, so that reading memory overlaps the arithmetic.
#include "simd/matrix.h"

#include "simd/rows.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {
namespace {

#define OPBRIDGE_INLINED __attribute__((always_inline))

// By default GCC allocates registers for each loop separately, and then moves a tile's sums between
// registers on every iteration. This has it allocate them once for the whole function.
#if defined(__clang__)
#define OPBRIDGE_ONE_REGION
#else
#define OPBRIDGE_ONE_REGION __attribute__((optimize("ira-region=one", "fp-contract=off")))
#endif

constexpr int kPanelVectors = kPanelWidth / kLanes<float>;
constexpr int kMaxTileRows = 8, kUnrolled = 4;

// A band of rows of x should stay in the cache, beside two runs of weights.
constexpr int64_t kBandBytes = 384 << 10, kMaxBandRows = 256, kMinBandRows = 32;

// The most rows in a tile of some panels.
constexpr int TileRows(int panels) {
  const int vectors = panels * kPanelVectors, rows = kTileRegisters / vectors;
  if (rows > kMaxTileRows) return kMaxTileRows;
  const bool weights_fit = vectors * (rows + 1) < kTileRegisters * 4 / 3;
  return weights_fit || panels == 1 ? rows : rows > 1 ? rows - 1 : 1;
}

// One run of one strip, for the rows that are left.
struct Strip {
  const float *x, *weights, *bias, *addend;
  float* y;
  int64_t x_stride, panel_stride, addend_stride, y_stride, depth;
  int64_t last_width;  // of the last panel
  bool clamps;
  float ceiling;

  // These spread the prefetches of `next` evenly over the strip. Each iteration of the inner loop
  // adds income to credit. While credit is positive, a row is prefetched and price is subtracted.
  Upcoming next;
  int64_t credit, income, price;
};

// Hides a value's origin from the compiler, which would otherwise precompute an offset for each row
// and term, and run out of registers.
template <class T>
OPBRIDGE_INLINE void Pin(T& value) {
  asm volatile("" : "+r"(value));
}

// sum += a * b, in the sum's own register. Given the choice, GCC moves the sums about and spills.
OPBRIDGE_INLINE F32 Accumulate(F32 sum, F32 a, F32 b) {
#if defined(OPBRIDGE_AVX2) || defined(OPBRIDGE_AVX512)
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return MulAdd(a, b, sum);
#endif
}

// The element some bytes further on.
OPBRIDGE_INLINE const float* Beyond(const float* from, int64_t bytes) {
  return reinterpret_cast<const float*>(reinterpret_cast<const char*>(from) + bytes);
}

template <int kRows, int kPanels>
class Tile {
 public:
  // Computes some tiles, and moves the strip past them.
  OPBRIDGE_ONE_REGION static void Compute(Strip& strip, int64_t tiles) {
    for (; tiles > 0; --tiles) {
      Tile tile;
      tile.Start(strip);
      tile.Sum(strip);
      tile.Finish(strip);
      strip.x += kRows * strip.x_stride;
      strip.y += kRows * strip.y_stride;
      if (strip.addend) strip.addend += kRows * strip.addend_stride;
    }
  }

 private:
  static constexpr int kVectors = kPanels * kPanelVectors;

  template <class Visit>
  OPBRIDGE_INLINE static void ForEach(Visit visit) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v) visit(r, v);
    }
  }

  // How many of a vector's lanes are columns of the result.
  OPBRIDGE_INLINE static int64_t Lanes(int64_t last_width, int v) {
    return Max<int64_t>(
        0, Min<int64_t>(kLanes<float>, last_width - v % kPanelVectors * kLanes<float>));
  }

  OPBRIDGE_INLINE static F32 Read(const float* row, int v, int64_t last_width) {
    row += v * kLanes<float>;
    return v < kVectors - kPanelVectors ? Load(row) : Load(row, Lanes(last_width, v));
  }

  OPBRIDGE_INLINE static void Write(float* row, int v, int64_t last_width, F32 value) {
    row += v * kLanes<float>;
    v < kVectors - kPanelVectors ? Store(row, value) : Store(row, value, Lanes(last_width, v));
  }

  OPBRIDGE_INLINE void Start(const Strip& strip) {
    ForEach([&](int r, int v) OPBRIDGE_INLINED {
      sums_[r][v] = r > 0 ? sums_[0][v] : Read(strip.bias, v, strip.last_width);
    });
    const float* row = strip.addend ? strip.addend : strip.y;
    const int64_t stride = strip.addend ? strip.addend_stride : strip.y_stride;
    for (int r = 0; r < kRows; ++r, row += stride) Prefetch<kPanels * kPanelWidth>(row);
  }

  OPBRIDGE_INLINE void Sum(Strip& strip) {
    // An addressing mode can add two registers, so each pair of rows needs only one pointer.
    int64_t x_bytes = strip.x_stride * sizeof(float),
            panel_bytes = strip.panel_stride * sizeof(float);
    const float *x[(kRows + 1) / 2], *weights[(kPanels + 1) / 2], *next = strip.next.data;
#pragma GCC unroll 4
    for (int r = 0; r < kRows; r += 2) x[r / 2] = Beyond(strip.x, r * x_bytes);
#pragma GCC unroll 2
    for (int p = 0; p < kPanels; p += 2) weights[p / 2] = Beyond(strip.weights, p * panel_bytes);

    const auto add_terms = [&](int terms) OPBRIDGE_INLINED {
#pragma GCC unroll 4
      for (int k = 0; k < terms; ++k) {
        Pin(x_bytes);
        Pin(panel_bytes);
        F32 row[kVectors], factor;
        ForEach([&](int r, int v) OPBRIDGE_INLINED {
          if (const int p = v / kPanelVectors; r == 0) {
            row[v] = Load(Beyond(weights[p / 2], p % 2 * panel_bytes) + k * kPanelWidth +
                          v % kPanelVectors * kLanes<float>);
          }
          if (v == 0) factor = Splat<F32>(Beyond(x[r / 2], r % 2 * x_bytes)[k]);
          sums_[r][v] = Accumulate(sums_[r][v], factor, row[v]);
        });
      }
#pragma GCC unroll 4
      for (const float*& pointer : x) Pin(pointer += terms);
#pragma GCC unroll 2
      for (const float*& pointer : weights) Pin(pointer += terms * kPanelWidth);
    };

    int64_t credit = strip.credit, left = strip.depth;
    for (; left >= kUnrolled; left -= kUnrolled) {
      for (credit += strip.income; credit > 0; credit -= strip.price) {
#pragma GCC unroll 4
        for (int p = 0; p < kPanels; ++p) {
          __builtin_prefetch(next + p * strip.next.panel_stride, /*write=*/0, /*locality=*/2);
        }
        next += strip.next.row_stride;
      }
      add_terms(kUnrolled);
    }
    for (; left > 0; --left) add_terms(1);
    strip.credit = credit;
    strip.next.data = next;
  }

  OPBRIDGE_INLINE void Finish(const Strip& strip) {
    const int64_t last_width = strip.last_width;
    if (const float* row = strip.addend) {
      ForEach([&](int r, int v) OPBRIDGE_INLINED {
        if (r > 0 && v == 0) row += strip.addend_stride;
        sums_[r][v] += Read(row, v, last_width);
      });
    }
    if (strip.clamps) {
      const F32 ceiling = Splat<F32>(strip.ceiling);
      ForEach([&](int r, int v)
                  OPBRIDGE_INLINED { sums_[r][v] = Min(ceiling, Max(F32{}, sums_[r][v])); });
    }
    float* row = strip.y;
    const int64_t stride = strip.y_stride;
    ForEach([&](int r, int v) OPBRIDGE_INLINED {
      if (r > 0 && v == 0) row += stride;
      Write(row, v, last_width, sums_[r][v]);
    });
  }

  F32 sums_[kRows][kVectors];
};

// Tile<rows, panels>::Compute, by panels and rows.
struct TileTable {
  void (*compute[kStripPanels + 1][kMaxTileRows + 1])(Strip&, int64_t) = {};

  template <int kRows, int kPanels>
  constexpr void Fill() {
    compute[kPanels][kRows] = Tile<kRows, kPanels>::Compute;
    if constexpr (kRows < TileRows(kPanels)) {
      Fill<kRows + 1, kPanels>();
    } else if constexpr (kPanels < kStripPanels) {
      Fill<1, kPanels + 1>();
    }
  }

  constexpr TileTable() { Fill<1, 1>(); }
};
constexpr TileTable kTiles;

EvenSplit CutIntoRuns(int64_t depth) { return {depth, Max<int64_t>(1, CeilDiv(depth, kMaxRun))}; }

// Applies a function to a strip of the result, a few rows side by side.
template <class Function>
OPBRIDGE_INTERLEAVED void MapStrip(Function function, float* y, int64_t rows, int64_t width,
                                   int64_t stride) {
  constexpr int ways = 4;
  for (int64_t r = 0; r < rows; r += ways) {
    for (int64_t c = 0; c < width; c += kLanes<float>) {
      const int64_t count = Min<int64_t>(kLanes<float>, width - c);
      float* at[ways];
      F32 results[ways];
#pragma GCC unroll 4
      for (int i = 0; i < ways; ++i) {
        at[i] = y + Min(r + i, rows - 1) * stride + c;
        results[i] = Load(at[i], count);
      }
#pragma GCC unroll 4
      for (F32& result : results) result = function(result);
#pragma GCC unroll 4
      for (int i = 0; i < ways; ++i) Store(at[i], results[i], count);
    }
  }
}

void ComputeStrip(Strip& strip, int64_t rows, int64_t panels) {
  const EvenSplit tiles(rows, CeilDiv(rows, TileRows(static_cast<int>(panels))));
  strip.credit = 0;
  strip.income = strip.next.depth;
  strip.price = tiles.pieces * (strip.depth / kUnrolled);
  if (tiles.larger > 0) kTiles.compute[panels][tiles.size + 1](strip, tiles.larger);
  kTiles.compute[panels][tiles.size](strip, tiles.pieces - tiles.larger);
}

double StripNanoseconds(int64_t rows, int64_t depth, const EvenSplit& strips) {
  // Reading the weights takes as long as a few rows do.
  return kProductNanoseconds * kPanelWidth * static_cast<double>(strips.Size(0)) *
         static_cast<double>(rows + 6) * static_cast<double>(depth + 8);
}

// Tall bands read the weights less often, but every thread should have a few items.
EvenSplit CutIntoBands(int64_t products, int64_t rows, int64_t depth, const EvenSplit& strips) {
  const int64_t across = products * strips.pieces;
  const int64_t fitting = kBandBytes / static_cast<int64_t>(sizeof(float)) / (depth + 1);
  int64_t bands = CeilDiv(rows, Min(kMaxBandRows, Max(fitting, 2 * kMinBandRows)));
  const int threads =
      Parallel(across * rows, StripNanoseconds(rows, depth, strips) / rows).threads();
  if (threads > 1) {
    bands = Max(bands, Min(CeilDiv(4 * threads, across), CeilDiv(rows, kMinBandRows)));
  }
  return {rows, bands};
}

}  // namespace

// With few rows, strips are wide, so that enough independent sums hide the latency of an addition.
// Otherwise they are narrower, since the tallest tile that fills the registers makes the fewest
// loads, unless that width would leave a thin strip at the end.
EvenSplit CutIntoStrips(int64_t rows, int64_t panels) {
  constexpr int kBest = kPanelVectors == 1 ? 3 : 1;
  int width = kStripPanels;
  while (width > kBest && TileRows(width) < rows) --width;
  if (kBest > 1 && panels % width != 0 && panels <= 32) width = kStripPanels;
  return {panels, CeilDiv(panels, width)};
}

void FinishRows(LayerActivation activation, float* y, const float* residual, int64_t rows,
                int64_t width, int64_t stride) {
  if (activation != LayerActivation::kNone && !IsClamp(activation)) {
    WithActivation(activation, [&](auto function) { MapStrip(function, y, rows, width, stride); });
  }
  for (int64_t at = 0; residual && at < rows * stride; at += stride) {
    ForEachVector<float>(width, [&](int64_t c, auto... count) {
      Store(y + at + c, Load(y + at + c, count...) + Load(residual + at + c, count...), count...);
    });
  }
}

void Multiply(const Product& product) {
  if (product.rows == 0 || product.columns == 0) return;
  const EvenSplit strips = CutIntoStrips(product.rows, Panels(product.columns));
  const EvenSplit runs = CutIntoRuns(product.depth);
  const int64_t panel_stride = product.depth * kPanelWidth;
  const auto weights_at = [&](int64_t run, int64_t strip) {
    return product.weights + strips.Start(strip) * panel_stride + runs.Start(run) * kPanelWidth;
  };

  static constexpr float kZeros[kStripPanels * kPanelWidth] = {};
  float repeated[kStripPanels * kPanelWidth];
  if (product.scalar_bias) {
    for (float& element : repeated) element = *product.bias;
  }

  Strip strip;
  strip.x_stride = product.x_stride;
  strip.y_stride = product.y_stride;
  strip.panel_stride = panel_stride;
  strip.ceiling = Ceiling(product.activation);
  for (int64_t run = 0; run < runs.pieces; ++run) {
    const bool first = run == 0, last = run + 1 == runs.pieces;
    strip.depth = runs.Size(run);
    strip.addend_stride = first ? product.addend_stride : product.y_stride;
    strip.clamps = last && IsClamp(product.activation);
    for (int64_t s = 0; s < strips.pieces; ++s) {
      const int64_t column = strips.Start(s) * kPanelWidth, panels = strips.Size(s);
      const int64_t width = Min(panels * kPanelWidth, product.columns - column);
      strip.x = product.x + runs.Start(run);
      strip.weights = weights_at(run, s);
      strip.y = product.y + column;
      strip.last_width = width - (panels - 1) * kPanelWidth;
      strip.bias = !first || !product.bias ? kZeros
                   : product.scalar_bias   ? repeated
                                           : product.bias + column;
      strip.addend = !first ? strip.y : product.addend ? product.addend + column : nullptr;
      if (s + 1 < strips.pieces) {
        strip.next = {weights_at(run, s + 1), strip.depth, kPanelWidth, panel_stride};
      } else if (!last) {
        strip.next = {weights_at(run + 1, 0), runs.Size(run + 1), kPanelWidth, panel_stride};
      } else {
        strip.next = product.next;
      }
      ComputeStrip(strip, product.rows, panels);
      if (!last) continue;
      FinishRows(product.activation, product.y + column,
                 product.residual ? product.residual + column : nullptr, product.rows, width,
                 product.y_stride);
    }
  }
}

void MultiplyInParallel(const Product& product, int64_t step) {
  if (product.rows == 0 || product.columns == 0) return;
  Blocks(1, product.rows, product.depth, product.columns, step).Run([&](const Block& block, int) {
    Multiply(block.Of(product));
  });
}

Product Block::Of(const Product& whole) const {
  const int64_t column = panel * kPanelWidth, panel_stride = whole.depth * kPanelWidth;
  Product part = whole;
  part.rows = rows;
  part.columns = Min(panels * kPanelWidth, whole.columns - column);
  part.weights += panel * panel_stride;
  part.y += row * whole.y_stride + column;
  if (whole.x) part.x += row * whole.x_stride;
  if (whole.bias && !whole.scalar_bias) part.bias += column;
  if (whole.addend) part.addend += row * whole.addend_stride + column;
  if (whole.residual) part.residual += row * whole.y_stride + column;
  part.next = {whole.weights + next_panel * panel_stride, CutIntoRuns(whole.depth).Size(0),
               kPanelWidth, panel_stride};
  return part;
}

Blocks::Blocks(int64_t products, int64_t rows, int64_t depth, int64_t columns, int64_t step)
    : products_(products),
      panels_(Panels(columns)),
      strips_(CutIntoStrips(rows, panels_)),
      bands_(CutIntoBands(products, rows, depth, strips_)),
      loop_(bands_.pieces * products * strips_.pieces,
            StripNanoseconds(bands_.Size(0), depth, strips_), step) {}

Block Blocks::Take(int64_t* item, int64_t end) const {
  const int64_t strip = *item % strips_.pieces, line = *item / strips_.pieces;
  const int64_t product = line % products_, band = line / products_;
  const int64_t count = Min(end - *item, strips_.pieces - strip);
  *item += count;
  const int64_t panel = strips_.Start(strip), end_panel = strips_.Start(strip + count);
  const bool ends_band = end_panel == panels_ && product + 1 == products_;
  return {product, bands_.Start(band), bands_.Size(band),
          panel,   end_panel - panel,  ends_band ? -product * panels_ : end_panel};
}

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
