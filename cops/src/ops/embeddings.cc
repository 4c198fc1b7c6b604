// The slices, squeezes and reshapes that the attrs describe only select ids or change shapes. So
// they are worked out on shapes alone, and each table row is copied once, straight into the result.
#include <atomic>

#include "simd/rows.h"
#include "tf/kernel.h"

namespace opbridge {
namespace {

constexpr int64_t kRowsAsTheyAre = 0, kRowsAsNeeded = -1, kRowsOfTheBatch = -2;

// One piece's attrs.
struct Lookup {
  int64_t source, slice_axis, slice_begin, slice_size, wraps, squeeze_axis, rows, columns;

  bool Valid(int64_t sources) const {
    constexpr int64_t kLimit = int64_t{1} << 31;
    return source >= -1 && source < sources && slice_axis >= -1 && slice_axis <= 1 &&
           Min(slice_begin, slice_size) >= 0 &&
           Max(Max(slice_begin, slice_size), Max(rows, columns)) < kLimit &&
           rows >= kRowsOfTheBatch && (rows == kRowsAsTheyAre || columns >= 1);
  }
};

// The id as an integer. A float that int32 cannot hold gives an id that no table has.
int64_t Whole(int32_t id) { return id; }
int64_t Whole(int64_t id) { return id; }
int64_t Whole(float id) { return Abs(id) < 0x1p31f ? static_cast<int32_t>(id) : INT64_MIN; }

// A piece, as part of each row of the result. A row is all the dimensions from the axis on.
template <class Id>
struct Piece {
  const float* data;
  int64_t offset, width;  // in a row of the result

  // For a table. Its ids are runs of `run`, which lie `stride` apart.
  bool is_table, wraps;
  int64_t entries, entry_size;
  const Id* ids;
  int64_t run, stride;

  // Calls visit(row, column, entry) for the ids of some rows. It stops at the first id that is not
  // in the table and returns its address, or else returns null.
  template <class Visit>
  OPBRIDGE_INLINE const Id* ForEachEntry(int64_t begin, int64_t end, Visit visit) const {
    if (!is_table || width == 0) return nullptr;
    const Piece self = *this;  // stays in registers
    const int64_t first = begin * (width / entry_size);
    int64_t start = first / run * stride, in_run = first % run;
    for (int64_t r = begin; r < end; ++r) {
      for (int64_t c = 0; c < self.width; c += self.entry_size) {
        int64_t entry = Whole(self.ids[start + in_run]);
        if (self.wraps && entry < 0) entry += self.entries;
        if (entry < 0 || entry >= self.entries) return self.ids + start + in_run;
        visit(r, c, self.data + entry * self.entry_size);
        if (++in_run == self.run) in_run = 0, start += self.stride;
      }
    }
    return nullptr;
  }

  // Prefetches the entries of some rows. Returns the first id that is not in the table, or null.
  const Id* Fetch(int64_t begin, int64_t end) const {
    const int64_t last = entry_size - 1;
    return ForEachEntry(begin, end, [=](int64_t, int64_t, const float* entry) {
      __builtin_prefetch(entry);
      __builtin_prefetch(entry + last);
    });
  }

  // Says whether all the ids of the rows were in the table.
  bool Copy(int64_t begin, int64_t end, float* y, int64_t y_stride) const {
    const int64_t size = is_table ? entry_size : width;
    const auto copy = [=, y = y + offset](int64_t row, int64_t column, const float* from) {
      CopyRow(y + row * y_stride + column, from, size);
    };
    for (int64_t r = begin; !is_table && r < end; ++r) copy(r, 0, data + r * width);
    return !ForEachEntry(begin, end, copy);
  }
};

// The shape with another size on one axis, or without the axis if the size is negative.
Shape Resized(const Shape& shape, int axis, int64_t size) {
  Shape result;
  for (int i = 0; i < shape.rank(); ++i) {
    if (i != axis || size >= 0) result.Append(i == axis ? size : shape[i]);
  }
  return result;
}

// The axis as counted from the start, or -1 if a shape has none such.
int FindAxis(int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) return -1;
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

// Gives a piece its ids, and returns their shape.
template <class Id>
Shape CutIds(Errors& errors, const Lookup& lookup, const Tensor<const Id>& ids, Piece<Id>& piece) {
  piece.ids = ids.data;
  piece.run = piece.stride = ids.size();
  if (lookup.slice_axis == 0) return ids.shape;
  const int axis = FindAxis(lookup.slice_axis, ids.shape);
  if (axis < 0 || (lookup.slice_size == 0 && lookup.slice_begin >= ids.shape[axis])) {
    errors.InvalidArgument("ids of shape {} have no place {} on axis {}", ids.shape,
                           lookup.slice_begin, lookup.slice_axis);
    return {};
  }
  const int64_t places = ids.shape[axis], begin = Min(lookup.slice_begin, places);
  const int64_t size = Min(Max<int64_t>(lookup.slice_size, 1), places - begin);
  if (ids.size() > 0) {
    const int64_t inner = ids.shape.Slice(axis + 1, ids.rank()).size();
    piece.ids += begin * inner, piece.run = size * inner, piece.stride = places * inner;
  }
  return Resized(ids.shape, axis, lookup.slice_size == 0 ? -1 : size);
}

// Squeezes and reshapes what was found in a table.
void Reshape(Errors& errors, const Lookup& lookup, Shape& shape) {
  if (shape.size() < 0) return errors.InvalidArgument("a tensor of shape {} is too large", shape);
  if (lookup.squeeze_axis != 0) {
    const int axis = FindAxis(lookup.squeeze_axis, shape);
    if (axis < 0 || shape[axis] != 1) {
      return errors.InvalidArgument("embeddings of shape {} cannot be squeezed on axis {}", shape,
                                    lookup.squeeze_axis);
    }
    shape = Resized(shape, axis, -1);
  }
  if (lookup.rows == kRowsAsTheyAre) return;
  int64_t rows = lookup.rows;
  if (rows == kRowsAsNeeded) rows = shape.size() / lookup.columns;
  if (rows == kRowsOfTheBatch) rows = shape.rank() > 0 ? shape[0] : 1;
  const Shape matrix{rows, lookup.columns};
  if (matrix.size() != shape.size()) {
    return errors.InvalidArgument("embeddings of shape {} cannot be reshaped to {}", shape, matrix);
  }
  shape = matrix;
}

template <class Id>
struct Embeddings {
  int64_t axis, count;
  Lookup lookups[Shape::kMaxRank];

  explicit Embeddings(Attrs& attrs) : axis(attrs.Int("axis")), count(attrs.Int("N")) {
    const auto read = [&](const char* name, int64_t Lookup::* field) {
      const Shape values = attrs.Ints(name);
      if (values.rank() != count) {
        return attrs.InvalidArgument("{} must have a value for each of the {} pieces, but has {}",
                                     name, count, values.rank());
      }
      for (int i = 0; i < count; ++i) lookups[i].*field = values[i];
    };
    read("source", &Lookup::source);
    read("slice_axis", &Lookup::slice_axis);
    read("slice_begin", &Lookup::slice_begin);
    read("slice_size", &Lookup::slice_size);
    read("wraps", &Lookup::wraps);
    read("squeeze_axis", &Lookup::squeeze_axis);
    read("rows", &Lookup::rows);
    read("columns", &Lookup::columns);
    const int64_t sources = attrs.Int("M");
    for (int i = 0; attrs.ok() && i < count; ++i) {
      if (!lookups[i].Valid(sources)) {
        attrs.InvalidArgument("the attributes of piece {} are out of range", i);
      }
    }
  }

  // Describes a piece, all but its place in the result, and returns its shape.
  Shape Read(Context& context, int index, Piece<Id>& piece) const {
    const Lookup& lookup = lookups[index];
    const auto input = context.Input<float>(index);
    piece = {};
    piece.data = input.data;
    if (lookup.source < 0) return input.shape;
    if (input.rank() != 2 || input.size() == 0 || lookup.columns % input.shape[1] != 0) {
      context.InvalidArgument(
          "a table must be a matrix, not empty, whose rows fill those of its piece, but has shape "
          "{}",
          input.shape);
      return {};
    }
    piece.is_table = true, piece.wraps = lookup.wraps != 0;
    piece.entries = input.shape[0], piece.entry_size = input.shape[1];
    const auto ids = context.Input<Id>(static_cast<int>(count + lookup.source));
    if (!context.ok()) return {};
    Shape shape = CutIds(context, lookup, ids, piece);
    Reshape(context, lookup, shape.Append(piece.entry_size));
    return shape;
  }

  // Describes all the pieces, and returns the shape of the result.
  Shape Join(Context& context, Piece<Id>* pieces) const {
    Shape others;
    int64_t length = 0;
    int at = 0;
    for (int i = 0; i < count && context.ok(); ++i) {
      const Shape shape = Read(context, i, pieces[i]);
      at = FindAxis(axis, shape);
      if (i == 0) others = Resized(shape, at, 0);
      if (at < 0 || Resized(shape, at, 0) != others ||
          __builtin_add_overflow(length, shape[at], &length)) {
        context.InvalidArgument("piece {} has shape {}, which cannot be joined on axis {} to {}", i,
                                shape, axis, others);
      } else if (shape.size() > 0) {
        pieces[i].width = shape.Slice(at, shape.rank()).size();
      }
    }
    return Resized(others, at, length);
  }

  void Compute(Context& context) const {
    Piece<Id>* pieces = context.Scratch<Piece<Id>>({count});
    const Shape shape = Join(context, pieces);
    const auto y = context.Output<float>(0, shape);
    if (!context.ok() || y.size() == 0) return;

    int64_t width = 0;
    double nanoseconds = 0;
    for (int i = 0; i < count; ++i) {
      constexpr double kMissNanoseconds = 5;  // a cache miss, when several overlap
      pieces[i].offset = width;
      width += pieces[i].width;
      nanoseconds += kMissNanoseconds + RowNanoseconds<float>(pieces[i].width);
    }
    const int64_t rows = y.size() / width;
    std::atomic<bool> failed{false};
    Parallel(rows, nanoseconds, context.step()).Run([&](int64_t begin, int64_t end, int) {
      constexpr int64_t kBlockRows = 32;  // stay cached while each piece writes its part
      const int ahead = rows < kBlockRows / 4 ? 8 : 1;
      for (int64_t row = begin; row < end; row += kBlockRows) {
        const int64_t stop = Min(row + kBlockRows, end);
        for (int i = -ahead; i < count; ++i) {
          if (i + ahead < count) pieces[i + ahead].Fetch(row, stop);
          if (i >= 0 && !pieces[i].Copy(row, stop, y.data, width)) failed = true;
        }
      }
    });
    for (int i = 0; failed && i < count; ++i) {
      if (const Id* id = pieces[i].Fetch(0, rows)) {
        return context.InvalidArgument("id {} of piece {} is not in [0, {})", *id, i,
                                       pieces[i].entries);
      }
    }
  }
};

OPBRIDGE_KERNEL("Opbridge>Embeddings", (Embeddings<int32_t>), Type<float>("T"),
                Type<int32_t>("Tids"));
OPBRIDGE_KERNEL("Opbridge>Embeddings", (Embeddings<int64_t>), Type<float>("T"),
                Type<int64_t>("Tids"));
OPBRIDGE_KERNEL("Opbridge>Embeddings", (Embeddings<float>), Type<float>("T"), Type<float>("Tids"));

}  // namespace
}  // namespace opbridge
