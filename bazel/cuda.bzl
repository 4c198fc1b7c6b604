"""Builds the CUDA library as `opbridge build --cuda` does, from the same flags."""

load("//bazel:ops.bzl", "FRAMEWORK")
load("//cops:src/flags.bzl", "FLAGS")

# Recent headers do not hold the version, so the runtime is asked.
_PRINT_VERSION = """
import ctypes, sys
version = ctypes.CDLL(sys.argv[1]).TF_Version
version.restype = ctypes.c_char_p
print(version().decode())
"""

_BUILD = """
package(default_visibility = ["//visibility:public"])
exports_files(["nvcc", "tf_version.h", "%s"])
filegroup(name = "headers", srcs = glob(["include/**"]))
"""

def _quote(word):
    return "'" + word.replace("'", "'\\''") + "'"

def _local_cuda(ctx):
    prefix = ctx.os.environ.get("OPBRIDGE_TF")
    nvcc = ctx.os.environ.get("NVCC") or ctx.which("nvcc")
    if not prefix or not nvcc:
        fail("set OPBRIDGE_TF to the folder of a TensorFlow wheel, and NVCC unless nvcc is on PATH")
    lib = prefix + "/lib" if ctx.path(prefix + "/lib/" + FRAMEWORK).exists else prefix
    version = ctx.execute(["python3", "-c", _PRINT_VERSION, lib + "/libtensorflow_cc.so.2"])
    if version.return_code != 0:
        fail("cannot open the TensorFlow in %s: %s" % (prefix, version.stderr))
    ctx.file("tf_version.h", '#define OPBRIDGE_TF_VERSION "%s"\n' % version.stdout.strip())
    ctx.symlink(prefix + "/include", "include")
    ctx.symlink(lib + "/" + FRAMEWORK, FRAMEWORK)

    # nvcc finds its toolkit from its own path, so a link to it would not do.
    cxx = ctx.os.environ.get("CXX") or ctx.which("c++")
    ctx.file("nvcc", '#!/bin/sh\nexec %s -ccbin %s "$@"\n' % (_quote(str(nvcc)), _quote(str(cxx))))
    ctx.file("BUILD", _BUILD % FRAMEWORK)

local_cuda = repository_rule(
    implementation = _local_cuda,
    doc = "The machine's nvcc, and the TensorFlow that $OPBRIDGE_TF names.",
    environ = ["CXX", "NVCC", "OPBRIDGE_TF"],
    local = True,
)

def cuda_library(name, out, srcs, source_hash):
    """Compiles and links with nvcc. It is manual, so that `bazel build //...` needs no CUDA."""
    native.genrule(
        name = name,
        srcs = srcs + [
            source_hash,
            "@local_cuda//:headers",
            "@local_cuda//:tf_version.h",
            "@local_cuda//:" + FRAMEWORK,
        ],
        outs = [out],
        tools = ["@local_cuda//:nvcc"],
        cmd = " ".join(
            ["tf=$$(dirname $(location @local_cuda//:tf_version.h));"] +
            ["$(location @local_cuda//:nvcc) -arch=$(CUDA_ARCH)"] + FLAGS["cuda"] + FLAGS["cuda_link"] +
            ["-I%s/src -I$$(dirname $(location %s))" % (native.package_name(), source_hash)] +
            ["$(location src/%s)" % source for source in FLAGS["cuda_sources"]] +
            ["-I$$tf -isystem $$tf/include -L$$tf -l:%s -o $@" % FRAMEWORK],
        ),
        # A sandbox would have to link TensorFlow's ten thousand headers one by one.
        tags = ["manual", "no-sandbox"],
        visibility = ["//visibility:public"],
    )
