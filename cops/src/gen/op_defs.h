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
  },
};
// clang-format on

}  // namespace opbridge
