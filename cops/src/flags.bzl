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
