#!/usr/bin/env bash
# Usage: bench.sh RUNTIME [FLAG...]
# Runs tests/bench on a runtime (named as for runtime.sh), beside OpenVINO, ONNX Runtime and Addons' real kernels.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# >= 1)) || die "usage: bench.sh RUNTIME [FLAG...]"

export PIP_ROOT_USER_ACTION=ignore

# wheel REQUIREMENT PYTHON_VERSION prints the folder of an unpacked wheel.
wheel() {
  local dir=$dev_cache/wheels/$1
  once "$dir" python3 -m pip install --quiet --disable-pip-version-check --no-compile --no-deps \
    --only-binary :all: --python-version "$2" --platform manylinux2014_x86_64 --target "$dir" "$1"
  echo "$dir"
}

# Addons' wheels need symbols that only the CUDA builds of TensorFlow have. TensorFlow 2.3
# has its C API in a Python extension, which Go can link once libpython is loaded.
BENCH_TF_2_3=$(wheel tensorflow==2.3.0 3.8)/tensorflow
ln -sfn python/_pywrap_tensorflow_internal.so "$BENCH_TF_2_3/libtensorflow.so.2"
BENCH_LIBPYTHON=$("$scripts/tool.sh" python=3.8)/lib/libpython3.8.so.1.0
BENCH_ADDONS_0_11=$(wheel tensorflow-addons==0.11.2 3.8)/tensorflow_addons/custom_ops
BENCH_TF_2_15=$(wheel tensorflow==2.15.0 3.11)/tensorflow
ln -sfn libtensorflow_cc.so.2 "$BENCH_TF_2_15/libtensorflow.so.2"
BENCH_ADDONS_0_23=$(wheel tensorflow-addons==0.23.0 3.11)/tensorflow_addons/custom_ops
export BENCH_TF_2_3 BENCH_LIBPYTHON BENCH_ADDONS_0_11 BENCH_TF_2_15 BENCH_ADDONS_0_23

BENCH_MODELS=$("$scripts/bench-models.sh")
BENCH_PEERS_PYTHON=$("$scripts/python.sh" peers)
BENCH_ONNX_MODELS=$dev_cache/onnx-models/$(digest "$BENCH_MODELS" "$BENCH_PEERS_PYTHON" "$(cat "$root/tests/bench/onnx_models.py")")
export BENCH_MODELS BENCH_PEERS_PYTHON BENCH_ONNX_MODELS

cd "$root"
TF_CPP_MIN_LOG_LEVEL=3 once "$BENCH_ONNX_MODELS" "$BENCH_PEERS_PYTHON" -m tests.bench.onnx_models "$BENCH_MODELS" "$BENCH_ONNX_MODELS"
TF_CPP_MIN_LOG_LEVEL=2 OPBRIDGE_PASSES='' exec "$scripts/with-tf.sh" "$1" go run ./tests/bench "${@:2}"
