#!/usr/bin/env bash
# Usage: runtime.sh RUNTIME
# Prints the prefix of a TensorFlow runtime, installing it in the cache if need be.
# RUNTIME is one of:
#   default                          Google's newest wheel in runtimes.txt
#   VERSION                          as runtimes.txt has it, else Google's wheel
#   wheel:VERSION, conda:VERSION     Google's CPU wheel; conda-forge's libtensorflow
#   tf-nightly, tf-nightly==VERSION  the nightly wheel
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || die "usage: runtime.sh default|VERSION|wheel:VERSION|conda:VERSION|tf-nightly"

install_wheel() {
  (cd "$root" && CGO_ENABLED=0 go run ./cmd/opbridge install --keep-default --json "$1") |
    python3 -c 'import json, sys; text = sys.stdin.read(); print(json.loads(text)["dir"]) if text else sys.exit(1)'
}

wheel() {
  # Not having to build the command keeps this quick, and working while the code is broken.
  local prefix=${dev_cache%/dev}/runtimes/tensorflow-cpu-$1
  if [[ -e $prefix/lib/libtensorflow.so.2 ]]; then echo "$prefix"; else install_wheel "tensorflow==$1"; fi
}

case $1 in
  default) wheel "$(default_version)" ;;
  wheel:*) wheel "${1#wheel:}" ;;
  conda:*) "$scripts/tool.sh" "libtensorflow=${1#conda:}=cpu*" ;;
  tf-nightly*) install_wheel "$1" ;;
  *)
    origin=$(awk -v version="$1" '$2 == version { print $1; exit }' "$scripts/runtimes.txt")
    "$0" "${origin:-wheel}:$1"
    ;;
esac
