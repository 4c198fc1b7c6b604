// Code generated from package ops. DO NOT EDIT.
#pragma once

#include "tf/op_def.h"

namespace opbridge {

// clang-format off
constexpr OpDef kOpDefs[] = {
  {
    "Addons>AdjustHsvInYiq",
    "AdjustHsvInYiq",
    {
      {"images: T", 0, kAnyRank},
      {"delta_h: float", 0, 0},
      {"scale_s: float", 0, 0},
      {"scale_v: float", 0, 0},
    },
    {
      {"output: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {uint8, int8, int16, int32, int64, half, float, double, bfloat16}",
    },
    {
      {{0, "T", ""}, {1, "", ""}, {1, "", ""}, {1, "", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>CorrelationCost",
    "CorrelationCost",
    {
      {"input_a: T", 4, 4},
      {"input_b: T", 4, 4},
    },
    {
      {"output: T", {Slice(0, 0, 1), UnknownDim(), UnknownDim(), UnknownDim()}},
    },
    {
      "kernel_size: int",
      "max_displacement: int",
      "stride_1: int",
      "stride_2: int",
      "pad: int",
      "data_format: {'NHWC', 'NCHW'} = 'NHWC'",
      "T: {float, double, int32, uint8, int16, int8, int64, bfloat16, uint16, half, uint32, uint64}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"kernel_size", "int"}, {"max_displacement", "int"}, {"stride_1", "int"}, {"stride_2", "int"}, {"pad", "int"}, {"data_format", "string"}, {"T", "type"}},
    },
  },
  {
    "Addons>CorrelationCostGrad",
    "CorrelationCostGrad",
    {
      {"orig_input_a: T", 4, 4},
      {"orig_input_b: T", 4, 4},
      {"top_diff: T", 4, 4},
    },
    {
      {"bottom_diff_a: T", {Slice(0, 0, kToEnd)}},
      {"bottom_diff_b: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {float, double, int32, uint8, int16, int8, int64, bfloat16, uint16, half, uint32, uint64}",
      "kernel_size: int",
      "max_displacement: int",
      "stride_1: int",
      "stride_2: int",
      "pad: int",
      "data_format: {'NHWC', 'NCHW'} = 'NHWC'",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}, {0, "T", ""}},
      {{"T", "type"}, {"kernel_size", "int"}, {"max_displacement", "int"}, {"stride_1", "int"}, {"stride_2", "int"}, {"pad", "int"}, {"data_format", "string"}},
    },
  },
  {
    "Addons>EmbeddingBag",
    nullptr,
    {
      {"indices: Tindices", 2, 2},
      {"params: T", 2, 2},
      {"weights: T", 2, 2},
    },
    {
      {"output: T", {Slice(0, 0, 1), Slice(1, 1, 2)}},
    },
    {
      "T: {bfloat16, half, float, double}",
      "Tindices: {int32, int64}",
      "combiner: {'SUM', 'MEAN'} = 'SUM'",
    },
    {
      {{0, "Tindices", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"Tindices", "type"}, {"combiner", "string"}},
    },
  },
  {
    "Addons>EmbeddingBagGrad",
    nullptr,
    {
      {"indices: Tindices", 2, 2},
      {"params: T", 2, 2},
      {"weights: T", 2, 2},
      {"grads: T", 2, 2},
    },
    {
      {"params_grads: T", {Slice(1, 0, kToEnd)}},
      {"weights_grads: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {bfloat16, half, float, double}",
      "Tindices: {int32, int64}",
      "combiner: {'SUM', 'MEAN'} = 'SUM'",
    },
    {
      {{0, "Tindices", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}, {0, "T", ""}},
      {{"T", "type"}, {"Tindices", "type"}, {"combiner", "string"}},
    },
  },
  {
    "Addons>EuclideanDistanceTransform",
    "EuclideanDistanceTransform",
    {
      {"images: uint8", 4, 4},
    },
    {
      {"transformed_images: dtype", {Slice(0, 0, kToEnd)}},
    },
    {
      "dtype: {bfloat16, half, float, double}",
    },
    {
      {{4, "", ""}},
      {{0, "dtype", ""}},
      {{"dtype", "type"}},
    },
  },
  {
    "Addons>GatherTree",
    "GatherTree",
    {
      {"step_ids: T", 3, 3},
      {"parent_ids: T", 3, 3},
      {"max_sequence_lengths: int32", 1, 1},
      {"end_token: T", 0, 0},
    },
    {
      {"beams: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {int32}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {3, "", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>Gelu",
    "Gelu",
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "approximate: bool = true",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"approximate", "bool"}},
    },
  },
  {
    "Addons>GeluGrad",
    "GeluGrad",
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "approximate: bool = true",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"approximate", "bool"}},
    },
  },
  {
    "Addons>Hardshrink",
    nullptr,
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "lower: float = -0.5",
      "upper: float = 0.5",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"lower", "float"}, {"upper", "float"}},
    },
  },
  {
    "Addons>HardshrinkGrad",
    nullptr,
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "lower: float = -0.5",
      "upper: float = 0.5",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"lower", "float"}, {"upper", "float"}},
    },
  },
  {
    "Addons>ImageConnectedComponents",
    "ImageConnectedComponents",
    {
      {"image: dtype", 3, 3},
    },
    {
      {"components: int64", {Slice(0, 0, kToEnd)}},
    },
    {
      "dtype: {int64, int32, uint16, int16, uint8, int8, half, float, bfloat16, double, bool, string}",
    },
    {
      {{0, "dtype", ""}},
      {{9, "", ""}},
      {{"dtype", "type"}},
    },
  },
  {
    "Addons>ImageProjectiveTransformV2",
    nullptr,
    {
      {"images: dtype", 4, 4},
      {"transforms: float", 2, 2},
      {"output_shape: int32", 1, 1},
    },
    {
      {"transformed_images: dtype", {Slice(0, 0, 1), UnknownDim(), UnknownDim(), Slice(0, 3, 4)}},
    },
    {
      "dtype: {uint8, int32, int64, half, float, double}",
      "interpolation: string",
    },
    {
      {{0, "dtype", ""}, {1, "", ""}, {3, "", ""}},
      {{0, "dtype", ""}},
      {{"dtype", "type"}, {"interpolation", "string"}},
    },
  },
  {
    "Addons>Lisht",
    nullptr,
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>LishtGrad",
    nullptr,
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>Mish",
    nullptr,
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>MishGrad",
    nullptr,
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>Resampler",
    nullptr,
    {
      {"data: T", 0, kAnyRank},
      {"warp: T", 0, kAnyRank},
    },
    {
      {"output: T", {Slice(1, 0, -1), Slice(0, -1, kToEnd)}},
    },
    {
      "T: {bfloat16, half, float, double}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>ResamplerGrad",
    nullptr,
    {
      {"data: T", 0, kAnyRank},
      {"warp: T", 0, kAnyRank},
      {"grad_output: T", 0, kAnyRank},
    },
    {
      {"grad_data: T", {Slice(0, 0, kToEnd)}},
      {"grad_warp: T", {Slice(1, 0, kToEnd)}},
    },
    {
      "T: {bfloat16, half, float, double}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}, {0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>Softshrink",
    nullptr,
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "lower: float = -0.5",
      "upper: float = 0.5",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"lower", "float"}, {"upper", "float"}},
    },
  },
  {
    "Addons>SoftshrinkGrad",
    nullptr,
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "lower: float = -0.5",
      "upper: float = 0.5",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"lower", "float"}, {"upper", "float"}},
    },
  },
  {
    "Addons>Tanhshrink",
    nullptr,
    {
      {"features: T", 0, kAnyRank},
    },
    {
      {"activations: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Addons>TanhshrinkGrad",
    nullptr,
    {
      {"gradients: T", 0, kAnyRank},
      {"features: T", 0, kAnyRank},
    },
    {
      {"backprops: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}},
    },
  },
  {
    "Opbridge>Attention",
    nullptr,
    {
      {"query: T", 0, kAnyRank},
      {"key: T", 0, kAnyRank},
      {"value: T", 0, kAnyRank},
      {"mask: Tmask", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "Tmask: {float, bool}",
      "scale: float",
      "layout: {'BTNH', 'BNTH'} = 'BTNH'",
      "output_layout: {'BTNH', 'BNTH', 'BTF'} = 'BTNH'",
      "masked_score: float = -1e+09",
      "zero_masked: bool = false",
      "causal: {'none', 'from_first', 'from_last'} = 'none'",
      "broadcast_key: bool = true",
      "broadcast_value: bool = true",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "Tmask", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"Tmask", "type"}, {"scale", "float"}, {"layout", "string"}, {"output_layout", "string"}, {"masked_score", "float"}, {"zero_masked", "bool"}, {"causal", "string"}, {"broadcast_key", "bool"}, {"broadcast_value", "bool"}},
    },
  },
  {
    "Opbridge>BiasActivation",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
    },
    {
      {"y: T", {Slice(0, 0, kToEnd)}},
    },
    {
      "T: {float}",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'}",
    },
    {
      {{0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"activation", "string"}},
    },
  },
  {
    "Opbridge>Concat",
    nullptr,
    {
      {"pieces: N * T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "N: int >= 2",
      "axis: int",
    },
    {
      {{0, "T", "N"}},
      {{0, "T", ""}},
      {{"T", "type"}, {"N", "int"}, {"axis", "int"}},
    },
  },
  {
    "Opbridge>Conv",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"weights: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
      {"residual: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "channels: int >= 1",
      "strides: list(int) = [1, 1]",
      "dilations: list(int) = [1, 1]",
      "padding: {'SAME', 'EXPLICIT'} = 'EXPLICIT'",
      "paddings: list(int) = [0, 0, 0, 0]",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
      "residual_first: bool = false",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"channels", "int"}, {"strides", "list(int)"}, {"dilations", "list(int)"}, {"padding", "string"}, {"paddings", "list(int)"}, {"activation", "string"}, {"residual_first", "bool"}},
    },
  },
  {
    "Opbridge>Dense",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"weights: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
    },
    {
      {"y: T", {Slice(0, 0, -1), Slice(1, 1, kToEnd)}},
    },
    {
      "T: {float}",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"activation", "string"}},
    },
  },
  {
    "Opbridge>DepthwiseConv",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"weights: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownDim(), UnknownDim(), UnknownDim(), UnknownDim()}},
    },
    {
      "T: {float}",
      "strides: list(int) = [1, 1]",
      "dilations: list(int) = [1, 1]",
      "padding: {'SAME', 'EXPLICIT'} = 'EXPLICIT'",
      "paddings: list(int) = [0, 0, 0, 0]",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"strides", "list(int)"}, {"dilations", "list(int)"}, {"padding", "string"}, {"paddings", "list(int)"}, {"activation", "string"}},
    },
  },
  {
    "Opbridge>Embeddings",
    nullptr,
    {
      {"pieces: N * T", 0, kAnyRank},
      {"ids: M * Tids", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "Tids: {int32, int64, float}",
      "N: int >= 1",
      "M: int >= 1",
      "axis: int",
      "source: list(int)",
      "slice_axis: list(int)",
      "slice_begin: list(int)",
      "slice_size: list(int)",
      "wraps: list(int)",
      "squeeze_axis: list(int)",
      "rows: list(int)",
      "columns: list(int)",
    },
    {
      {{0, "T", "N"}, {0, "Tids", "M"}},
      {{0, "T", ""}},
      {{"T", "type"}, {"Tids", "type"}, {"N", "int"}, {"M", "int"}, {"axis", "int"}, {"source", "list(int)"}, {"slice_axis", "list(int)"}, {"slice_begin", "list(int)"}, {"slice_size", "list(int)"}, {"wraps", "list(int)"}, {"squeeze_axis", "list(int)"}, {"rows", "list(int)"}, {"columns", "list(int)"}},
    },
  },
  {
    "Opbridge>Forest",
    nullptr,
    {
      {"numerical_features: float", 0, kAnyRank},
      {"boolean_features: float", 0, kAnyRank},
      {"categorical_int_features: int32", 0, kAnyRank},
      {"categorical_set_int_features_values: int32", 0, kAnyRank},
      {"categorical_set_int_features_row_splits_dim_1: int64", 0, kAnyRank},
      {"categorical_set_int_features_row_splits_dim_2: int64", 0, kAnyRank},
      {"forest: int32", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownDim(), UnknownDim()}},
      {"labels: string", {UnknownDim()}},
    },
    {
      "T: {float, int32}",
      "outputs: int >= 0",
    },
    {
      {{1, "", ""}, {1, "", ""}, {3, "", ""}, {3, "", ""}, {9, "", ""}, {9, "", ""}, {3, "", ""}},
      {{0, "T", ""}, {7, "", ""}},
      {{"T", "type"}, {"outputs", "int"}},
    },
  },
  {
    "Opbridge>GRU",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"mask: bool", 0, kAnyRank},
      {"go_on: int32", 0, kAnyRank},
      {"weights: N * T", 0, kAnyRank},
      {"recurrent_weights: N * T", 0, kAnyRank},
      {"bias: N * T", 0, kAnyRank},
      {"h: N * T", 0, kAnyRank},
    },
    {
      {"y: M * T", {UnknownRank()}},
      {"last_h: N * T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "N: int >= 1",
      "M: int >= 1",
      "backwards: list(int)",
      "masking: {'none', 'repeat', 'zero'} = 'none'",
      "return_sequences: bool = false",
      "steps: int >= 0 = 0",
      "batch: int >= -1 = -1",
      "needs_a_step: bool = false",
      "reset_after: bool = true",
    },
    {
      {{0, "T", ""}, {10, "", ""}, {3, "", ""}, {0, "T", "N"}, {0, "T", "N"}, {0, "T", "N"}, {0, "T", "N"}},
      {{0, "T", "M"}, {0, "T", "N"}},
      {{"T", "type"}, {"N", "int"}, {"M", "int"}, {"backwards", "list(int)"}, {"masking", "string"}, {"return_sequences", "bool"}, {"steps", "int"}, {"batch", "int"}, {"needs_a_step", "bool"}, {"reset_after", "bool"}},
    },
  },
  {
    "Opbridge>LSTM",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"mask: bool", 0, kAnyRank},
      {"go_on: int32", 0, kAnyRank},
      {"weights: N * T", 0, kAnyRank},
      {"recurrent_weights: N * T", 0, kAnyRank},
      {"bias: N * T", 0, kAnyRank},
      {"h: N * T", 0, kAnyRank},
      {"c: N * T", 0, kAnyRank},
    },
    {
      {"y: M * T", {UnknownRank()}},
      {"last_h: N * T", {UnknownRank()}},
      {"last_c: N * T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "N: int >= 1",
      "M: int >= 1",
      "backwards: list(int)",
      "masking: {'none', 'repeat', 'zero'} = 'none'",
      "return_sequences: bool = false",
      "steps: int >= 0 = 0",
      "batch: int >= -1 = -1",
      "needs_a_step: bool = false",
    },
    {
      {{0, "T", ""}, {10, "", ""}, {3, "", ""}, {0, "T", "N"}, {0, "T", "N"}, {0, "T", "N"}, {0, "T", "N"}, {0, "T", "N"}},
      {{0, "T", "M"}, {0, "T", "N"}, {0, "T", "N"}},
      {{"T", "type"}, {"N", "int"}, {"M", "int"}, {"backwards", "list(int)"}, {"masking", "string"}, {"return_sequences", "bool"}, {"steps", "int"}, {"batch", "int"}, {"needs_a_step", "bool"}},
    },
  },
  {
    "Opbridge>LayerNorm",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
      {"residual: T", 0, kAnyRank},
      {"gain: T", 0, kAnyRank},
      {"offset: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "epsilon: float",
      "centre: bool = true",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"epsilon", "float"}, {"centre", "bool"}},
    },
  },
  {
    "Opbridge>PackedDense",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"weights: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
    },
    {
      {"y: parts * T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "units: list(int) >= 1",
      "parts: int >= 1 = 1",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", "parts"}},
      {{"T", "type"}, {"units", "list(int)"}, {"parts", "int"}, {"activation", "string"}},
    },
  },
  {
    "Opbridge>Pool",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownDim(), UnknownDim(), UnknownDim(), UnknownDim()}},
    },
    {
      "T: {float}",
      "reduction: {'max', 'mean'}",
      "size: list(int)",
      "strides: list(int) = [1, 1]",
      "padding: {'SAME', 'EXPLICIT'} = 'EXPLICIT'",
      "paddings: list(int) = [0, 0, 0, 0]",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"reduction", "string"}, {"size", "list(int)"}, {"strides", "list(int)"}, {"padding", "string"}, {"paddings", "list(int)"}},
    },
  },
  {
    "Opbridge>ScaleShift",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"scale: T", 0, kAnyRank},
      {"offset: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
      "batch_norm: bool = false",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"activation", "string"}, {"batch_norm", "bool"}},
    },
  },
  {
    "Opbridge>SeparableConv",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
      {"expansion: T", 0, kAnyRank},
      {"expansion_bias: T", 0, kAnyRank},
      {"weights: T", 0, kAnyRank},
      {"bias: T", 0, kAnyRank},
      {"projection: T", 0, kAnyRank},
      {"projection_bias: T", 0, kAnyRank},
      {"residual: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "expanded: int >= 0",
      "channels: int >= 0",
      "strides: list(int) = [1, 1]",
      "dilations: list(int) = [1, 1]",
      "padding: {'SAME', 'EXPLICIT'} = 'EXPLICIT'",
      "paddings: list(int) = [0, 0, 0, 0]",
      "expansion_activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
      "activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
      "projection_activation: {'none', 'relu', 'gelu', 'gelu_tanh', 'mish', 'relu6', 'swish', 'hard_swish', 'sigmoid', 'tanh'} = 'none'",
    },
    {
      {{0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}, {0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"expanded", "int"}, {"channels", "int"}, {"strides", "list(int)"}, {"dilations", "list(int)"}, {"padding", "string"}, {"paddings", "list(int)"}, {"expansion_activation", "string"}, {"activation", "string"}, {"projection_activation", "string"}},
    },
  },
  {
    "Opbridge>SpatialMean",
    nullptr,
    {
      {"x: T", 0, kAnyRank},
    },
    {
      {"y: T", {UnknownRank()}},
    },
    {
      "T: {float}",
      "axes: int >= 1",
      "keep_dims: bool = false",
    },
    {
      {{0, "T", ""}},
      {{0, "T", ""}},
      {{"T", "type"}, {"axes", "int"}, {"keep_dims", "bool"}},
    },
  },
};
// clang-format on

}  // namespace opbridge
