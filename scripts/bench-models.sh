#!/usr/bin/env bash
# Usage: bench-models.sh
# Prints a cached folder of the models that tests/bench/models.py exports.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

python=$("$scripts/python.sh" export)
minilm=$("$scripts/hugging-face.sh")/minilm/model
models=$dev_cache/bench-models/$(digest "$python" "$minilm" "$(cat "$root/tests/bench/models.py")")

export_models() {
  echo "Exporting the benchmark's models"
  cd "$root"
  CUDA_VISIBLE_DEVICES='' TF_CPP_MIN_LOG_LEVEL=3 "$python" -m tests.bench.models "$models"
  ln -s "$minilm" "$models/minilm/model"
}

once "$models" export_models
echo "$models"
