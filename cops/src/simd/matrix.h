// The matrix product under dense, convolution and recurrent layers. Its code is in ops/matrix.cc,
// so that it is compiled once for each instruction set.
#pragma once

#include "base/parallel.h"
#include "base/shape.h"
#include "simd/activate.h"
#include "simd/tile.h"

namespace opbridge {
inline namespace OPBRIDGE_TARGET {

// Weights of [depth, columns] are packed as [Panels(columns), depth, kPanelWidth].
constexpr int kPanelWidth = 16;
constexpr int64_t Panels(int64_t columns) { return CeilDiv(columns, kPanelWidth); }

// A strip is a group of up to this many adjacent panels. A tile of the result is one strip wide.
constexpr int kStripPanels = kLanes<float> > 4 ? 4 : 2;

// A sum is cut into equal runs of up to this many terms, each added up from zero.
constexpr int64_t kMaxRun = 512;

// Part of a strip of weights, packed or not, to be fetched into the cache.
struct Upcoming {
  const float* data = nullptr;
  int64_t depth = 0, row_stride = kPanelWidth, panel_stride = 0;
};

// y = activation(bias + x * weights + addend) + residual. An element's bits depend on the depth,
// but not on the other sizes, nor on how the product is cut into blocks.
struct Product {
  int64_t rows, depth, columns;
  const float* x;
  int64_t x_stride;  // from one row to the next, like the other strides
  const float* weights;
  float* y;
  int64_t y_stride;

  const float* bias = nullptr;  // for each column, or one for all if scalar_bias
  bool scalar_bias = false;
  LayerActivation activation = LayerActivation::kNone;
  const float* addend = nullptr;  // may be y
  int64_t addend_stride = 0;
  const float* residual = nullptr;  // laid out as y, but apart from it
  Upcoming next = {};               // what this thread will probably multiply by afterwards
};

// Computes a product on this thread.
void Multiply(const Product& product);

// Computes a product on as many threads as are worthwhile. `step` is passed to Parallel.
void MultiplyInParallel(const Product& product, int64_t step);

// These activations are applied in registers, as a floor of 0 and a ceiling.
constexpr bool IsClamp(LayerActivation activation) {
  return activation == LayerActivation::kRelu || activation == LayerActivation::kRelu6;
}
constexpr float Ceiling(LayerActivation activation) {
  return activation == LayerActivation::kRelu6 ? 6 : __builtin_inff();
}

// Applies any other activation to rows of a result, and then adds the residual, if there is one.
void FinishRows(LayerActivation activation, float* y, const float* residual, int64_t rows,
                int64_t width, int64_t stride);

// A count, cut into pieces that differ by 1 at most. The larger ones come first.
struct EvenSplit {
  int64_t pieces, size, larger;

  EvenSplit(int64_t count, int64_t pieces_of_it)
      : pieces(pieces_of_it), size(count / pieces), larger(count % pieces) {}

  int64_t Start(int64_t piece) const { return piece * size + Min(piece, larger); }
  int64_t Size(int64_t piece) const { return size + (piece < larger); }
};

// Cuts the panels of a product into the strips that suit its rows.
EvenSplit CutIntoStrips(int64_t rows, int64_t panels);

// Some rows and panels of one of several products.
struct Block {
  int64_t product, row, rows, panel, panels;
  int64_t next_panel;  // where the following block starts, counting on into the next product

  // Returns the block's share of a product. The next product's weights must follow this one's in
  // memory, since they may be prefetched. The result's x is at the block's first row, or null if
  // the product's is.
  Product Of(const Product& whole) const;
};

// Shares out a number of products of one size, none of them empty, among threads.
class Blocks {
 public:
  Blocks(int64_t products, int64_t rows, int64_t depth, int64_t columns, int64_t step);

  int threads() const { return loop_.threads(); }
  int64_t most_rows() const { return bands_.Size(0); }

  // Calls body(block, thread) for blocks that cover every product.
  template <class Body>
  void Run(const Body& body) const {
    loop_.Run([&](int64_t begin, int64_t end, int thread) {
      while (begin < end) body(Take(&begin, end), thread);
    });
  }

 private:
  // Returns the largest block that starts at an item, and moves past it.
  Block Take(int64_t* item, int64_t end) const;

  int64_t products_, panels_;
  EvenSplit strips_, bands_;  // an item is a strip of panels in a band of rows
  Parallel loop_;
};

}  // namespace OPBRIDGE_TARGET
}  // namespace opbridge
