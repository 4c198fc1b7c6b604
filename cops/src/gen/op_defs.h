// Code generated from package ops. DO NOT EDIT.
#pragma once

#include "tf/op_def.h"

namespace opbridge {

// clang-format off
constexpr OpDef kOpDefs[] = {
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
      {"backprops: T", {Slice(1, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
      "approximate: bool = true",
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
      {"backprops: T", {Slice(1, 0, kToEnd)}},
    },
    {
      "T: {half, float, double}",
    },
  },
};
// clang-format on

}  // namespace opbridge
