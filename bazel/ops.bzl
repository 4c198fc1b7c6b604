"""Builds the CPU library as `opbridge build` does, from the same flags."""

load("//cops:src/flags.bzl", "FLAGS")

FRAMEWORK = "libtensorflow_framework.so.2"

def source_hash(name, srcs):
    """Writes the header that holds cops.SourceHash(), given every file in src/."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = ["generated/source_hash.h"],
        cmd = """
            hash=$$(cd {src} && sha256sum {files} | sha256sum | cut -c1-16)
            echo "#define OPBRIDGE_SOURCE_HASH \\"$$hash\\"" > $@
        """.format(
            src = "$$(dirname $(location src/flags.bzl))",
            files = " ".join([src[len("src/"):] for src in sorted(srcs)]),
        ),
    )

def _objects(name, srcs, headers, flags = [], **kwargs):
    native.cc_library(
        name = name,
        srcs = srcs,
        copts = FLAGS["compile"] + flags,
        deps = [headers],
        alwayslink = True,
        linkstatic = True,
        **kwargs
    )
    return ":" + name

def ops_library(name, framework, ops, headers):
    """Links the framework with the ops, which are compiled once per instruction set.

    Args:
      name: the library's file name.
      framework: the sources that are compiled once.
      ops: the sources that are compiled per instruction set.
      headers: the cc_library of all headers.
    """
    native.cc_binary(
        name = "stub/" + FRAMEWORK,
        srcs = ["src/link/stub.cc"],
        linkopts = ["-nostdlib", "-Wl,-soname," + FRAMEWORK],
        linkshared = True,
    )

    # The order matters: the linker keeps the first copy of an inline function.
    portable = [_objects("framework", framework, headers), _objects("baseline", ops, headers)]
    x86 = [_objects(isa["name"], ops, headers, isa["flags"], tags = ["manual"]) for isa in FLAGS["amd64"]]

    # As a plain input rather than a dependency, the stub leaves no run path that could load it.
    native.cc_binary(
        name = name,
        deps = portable + select({"@platforms//cpu:x86_64": x86, "//conditions:default": []}),
        additional_linker_inputs = [":stub/" + FRAMEWORK],
        linkopts = ["$(location :stub/%s)" % FRAMEWORK, "-Wl,-soname," + name] + FLAGS["link"],
        linkshared = True,
        visibility = ["//visibility:public"],
    )
