#!/usr/bin/env bash
# Usage: python.sh NAME
# Prints the python of a cached virtual environment. The case below lists the names.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || die "usage: python.sh newest|hub|export|2.15|packages|ydf|old-forests|2.8|old-jax|jax|peers|lint|constants|plot"

interpreter=  # a version from conda-forge, for a TensorFlow that needs one; else python3
without_dependencies=()
case $1 in
  newest)
    packages=("tensorflow-cpu==$(default_version)")
    # They would bring the CUDA build of TensorFlow, over the one above.
    without_dependencies=("tensorflow-text==$(default_version)" tensorflow-serving-api==2.21.0)
    ;;
  hub)
    # This KerasHub does not import with the newest Keras, and would bring the CUDA build of TensorFlow.
    packages=("tensorflow-cpu==$(default_version)" keras==3.15.1 kagglehub==1.0.2 kagglesdk==0.1.28 regex sentencepiece)
    without_dependencies=(keras-hub==0.32.0 tokenizers "tensorflow-text==$(default_version)")
    ;;
  export)
    # The last TensorFlow that transformers' TF models can be exported with. Its CPU build
    # lacks symbols that tensorflow-text needs.
    interpreter=3.11
    packages=(tensorflow==2.19.0 transformers==4.49.0 sentencepiece)
    without_dependencies=(tf-keras==2.19.0 tensorflow-text==2.19.0)
    ;;
  2.15)
    interpreter=3.11
    packages=(tensorflow-cpu==2.15.0 tensorflow-addons==0.23.0)
    ;;
  packages)
    # The one series that all four were released for. They would bring TensorFlow's CUDA build.
    interpreter=3.11
    packages=(tensorflow-cpu==2.15.0 pandas==2.1.4 wurlitzer==3.1.1)
    without_dependencies=(tensorflow-decision-forests==1.8.1 scann==1.3.0 tensorflow-recommenders-addons==0.7.2 tensorflow-io==0.36.0)
    ;;
  ydf)
    packages=(tensorflow-cpu==2.21.0 ydf==0.17.0)
    # It would bring TensorFlow's CUDA build.
    without_dependencies=(ydf-tf==2.21.0.post1)
    ;;
  old-forests)
    interpreter=3.9
    packages=(tensorflow-cpu==2.6.0 keras==2.6.0 tensorflow-estimator==2.6.0 protobuf==3.20.3 pandas==1.3.5)
    without_dependencies=(tensorflow-decision-forests==0.2.0 numpy==1.21.6)
    ;;
  2.8)
    interpreter=3.10
    packages=(tensorflow-cpu==2.8.0 protobuf==3.20.3 numpy==1.23.5 sentencepiece==0.2.0)
    without_dependencies=(tensorflow-text==2.8.1 tensorflow-hub==0.12.0)
    ;;
  old-jax)
    interpreter=3.11
    packages=(tensorflow-cpu==2.15.0 jax==0.4.23 jaxlib==0.4.23 scipy==1.11.4)
    ;;
  jax) packages=("tensorflow-cpu==$(default_version)" jax==0.10.2) ;;
  peers)
    # TensorFlow is for tf2onnx, at the version that exported the models.
    interpreter=3.11
    packages=(tensorflow-cpu==2.19.0 tf2onnx==1.17.0 onnxruntime==1.32.0 huggingface-hub==0.36.0)
    # It would bring openvino-telemetry, which reports its use.
    without_dependencies=(openvino==2026.5.0)
    ;;
  lint) packages=(ruff==0.16.9 mypy==2.3.0 numpy) ;;
  constants) packages=(mpmath==1.4.1) ;;
  plot) packages=(matplotlib==3.11.2) ;;
  *) die "no environment is named $1" ;;
esac
venv=$dev_cache/python/$1-$(digest "$interpreter" "${packages[@]}" "${without_dependencies[@]}")

create() {
  local python=python3
  [[ -z $interpreter ]] || python=$("$scripts/tool.sh" "python=$interpreter")/bin/python
  echo "Installing ${packages[*]} ${without_dependencies[*]}"
  "$python" -m venv "$venv"
  local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile)
  "${install[@]}" "${packages[@]}"
  ((${#without_dependencies[@]} == 0)) || "${install[@]}" --no-deps "${without_dependencies[@]}"
  # One import compiles just the modules that are used, and halves each later one.
  [[ ${packages[0]} != tensorflow* ]] || env -u PYTHONDONTWRITEBYTECODE "$venv/bin/python" -c 'import tensorflow'
}

once "$venv" create
echo "$venv/bin/python"
