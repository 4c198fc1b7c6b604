"""The compiler's flags. Bazel loads this file, and package cops reads the value as JSON."""

FLAGS = {
    "compile": [
        "-std=c++17",
        "-O2",
        "-ftree-vectorize",
        "-fPIC",
        "-fvisibility=hidden",
        "-fno-exceptions",
        "-fno-rtti",
        "-fno-threadsafe-statics",
        "-fno-math-errno",
        "-fno-trapping-math",
        "-ffp-contract=off",
        "-U_FORTIFY_SOURCE",
        "-U_GLIBCXX_ASSERTIONS"
    ],
    "link": ["-Wl,-z,nodelete", "-Wl,-z,now", "-Wl,-z,relro", "-Wl,--as-needed", "-lm"],
    "cuda": [
        "-std=c++17",
        "-O2",
        "--fmad=false",
        "-DNDEBUG",
        "-DEIGEN_MAX_ALIGN_BYTES=64",
        "-Wno-deprecated-gpu-targets",
        "-Xcompiler=-fPIC,-fvisibility=hidden"
    ],
    "cuda_sources": [
        "cuda/shim.cc",
        "cuda/launch.cu",
        "cuda/library.cc",
        "base/manifest.cc",
        "base/message.cc",
        "base/shape.cc",
        "tf/registry.cc"
    ],
    "cuda_link": [
        "-shared",
        "-cudart=static",
        "-Xlinker=-z,defs,-z,nodelete,--exclude-libs=ALL,-soname=libopbridge_ops_cuda.so"
    ],
    "amd64": [
        {"name": "avx2", "flags": ["-DOPBRIDGE_AVX2", "-mavx2", "-mfma", "-mf16c"]},
        {
            "name": "avx512",
            "flags": [
                "-DOPBRIDGE_AVX512",
                "-mfma",
                "-mf16c",
                "-mavx512f",
                "-mavx512dq",
                "-mavx512bw",
                "-mavx512vl"
            ]
        }
    ]
}
