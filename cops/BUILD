load("//bazel:ops.bzl", "ops_library", "source_hash")

source_hash(
    name = "source_hash",
    srcs = glob([
        "src/flags.bzl",
        "src/*/*.h",
        "src/*/*.cc",
    ]),
)

cc_library(
    name = "headers",
    hdrs = glob(["src/*/*.h"]) + [":source_hash"],
    includes = [
        "generated",
        "src",
    ],
)

ops_library(
    name = "libopbridge_ops.so",
    framework = glob([
        "src/base/*.cc",
        "src/tf/*.cc",
    ]),
    headers = ":headers",
    ops = glob(["src/ops/*.cc"]),
)
