// The form of the op definitions that gen/op_defs.h holds.
#pragma once

#include <stdint.h>

namespace opbridge {

constexpr int kMaxArgs = 16;   // inputs, outputs or attrs of one op
constexpr int kMaxPieces = 6;  // pieces of one output's shape

constexpr int kAnyRank = -1;           // as max_rank: no limit
constexpr int64_t kToEnd = INT64_MAX;  // as a slice's end

// A run of dimensions in an output's shape.
struct ShapePiece {
  enum Kind { kNone, kSlice, kUnknownDim, kUnknownRank } kind;
  int input;
  int64_t begin, end;
};

// Dimensions [begin, end) of an input. Negative indexes count from the end.
constexpr ShapePiece Slice(int input, int64_t begin, int64_t end) {
  return {ShapePiece::kSlice, input, begin, end};
}

constexpr ShapePiece UnknownDim() { return {ShapePiece::kUnknownDim, 0, 0, 0}; }

// Leaves the whole shape unknown.
constexpr ShapePiece UnknownRank() { return {ShapePiece::kUnknownRank, 0, 0, 0}; }

struct InputDef {
  const char* spec;
  int min_rank, max_rank;
};

struct OutputDef {
  const char* spec;
  ShapePiece shape[kMaxPieces];  // concatenated; none is a scalar
};

// The type of an argument: a TF_DataType and "", or 0 and the attr that holds it.
struct ArgType {
  int type;
  const char* attr;
  const char* length;  // the attr that counts a list's tensors, or ""
};

struct AttrKind {
  const char *name, *kind;
};

// What a definition must have for our kernels to serve it.
struct Signature {
  ArgType inputs[kMaxArgs], outputs[kMaxArgs];
  AttrKind attrs[kMaxArgs];
};

// Specs are in TensorFlow's syntax. Each list ends at its first zeroed entry, or when full.
struct OpDef {
  const char* name;
  const char* legacy_name;  // the name without its prefix, or null if the op never had one
  InputDef inputs[kMaxArgs];
  OutputDef outputs[kMaxArgs];
  const char* attrs[kMaxArgs];
  Signature signature;
};

}  // namespace opbridge
