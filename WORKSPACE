workspace(name = "opbridge")

load("//bazel:cuda.bzl", "local_cuda")

local_cuda(name = "local_cuda")
