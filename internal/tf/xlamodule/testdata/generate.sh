#!/usr/bin/env bash
# Usage: generate.sh
# Rewrites the nodes in this folder.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../../../../scripts/lib.sh"

for environment in old-jax jax; do
  python=$("$scripts/python.sh" "$environment")
  TF_CPP_MIN_LOG_LEVEL=2 "$python" "$(dirname "$0")/generate.py"
done
