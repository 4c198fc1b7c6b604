#!/usr/bin/env bash
# Usage: runtime.sh RUNTIME
# Prints the prefix of a TensorFlow runtime, installing it in the cache if need be.
# RUNTIME is one of:
#   default                          Google's newest wheel in runtimes.txt
#   VERSION                          as runtimes.txt has it, else Google's wheel
#   wheel:VERSION, conda:VERSION     Google's CPU wheel; conda-forge's libtensorflow
#   cuda-wheel:VERSION               Google's CUDA wheel, without NVIDIA's libraries
#   tf-nightly, tf-nightly==VERSION  the nightly wheel
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || die "usage: runtime.sh default|VERSION|[cuda-]wheel:VERSION|conda:VERSION|tf-nightly"

install_wheel() {
  (cd "$root" && CGO_ENABLED=0 go run ./cmd/opbridge install --keep-default --json "$@") |
    python3 -c 'import json, sys; text = sys.stdin.read(); print(json.loads(text)["dir"]) if text else sys.exit(1)'
}

# wheel PACKAGE VERSION [FLAG]
wheel() {
  # Not having to build the command keeps this quick, and working while the code is broken.
  local prefix=${dev_cache%/dev}/runtimes/$1-$2
  if [[ -e $prefix/lib/libtensorflow.so.2 ]]; then echo "$prefix"; else install_wheel "$1==$2" "${@:3}"; fi
}

# Only x86-64 has a CPU build of its own.
cpu_package=tensorflow
[[ $(uname -m) != x86_64 ]] || cpu_package=tensorflow-cpu

case $1 in
  default) wheel "$cpu_package" "$(default_version)" ;;
  wheel:*) wheel "$cpu_package" "${1#wheel:}" ;;
  cuda-wheel:*) wheel tensorflow "${1#cuda-wheel:}" --system-cuda ;;
  conda:*) "$scripts/tool.sh" "libtensorflow=${1#conda:}=cpu*" ;;
  tf-nightly*) install_wheel "$1" ;;
  *)
    origin=$(awk -v version="$1" '$2 == version { print $1; exit }' "$scripts/runtimes.txt")
    "$0" "${origin:-wheel}:$1"
    ;;
esac
