#!/usr/bin/env bash
# Usage: matrix.sh "PACKAGE..." [RUNTIME...]
# Runs one build of the packages' Go tests on each runtime. By default those are the
# runtimes of runtimes.txt, less the one that `make test` covers.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$root" || exit

read -ra packages <<<"$1"
shift
runtimes=("$@")
((${#runtimes[@]} > 0)) || mapfile -t runtimes < <(tr ' ' : <"$scripts/runtimes.txt" | grep -vxF "wheel:$(default_version)")
# Five cases for each property, since -short divides this by five.
export RAPID_CHECKS=${RAPID_CHECKS:-25}

listing=$("$scripts/with-tf.sh" default go list \
  -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' "${packages[@]}")
mapfile -t dirs <<<"$listing"
binary() { echo "$root/build/matrix${1#"$root"}/package.test"; }
for dir in "${dirs[@]}"; do
  "$scripts/with-tf.sh" default go test -c -vet=off -o "$(binary "$dir")" "$dir"
done

for runtime in "${runtimes[@]}"; do
  "$scripts/runtime.sh" "$runtime" >/dev/null
  for dir in "${dirs[@]}"; do
    check "$runtime ${dir#"$root"/}" "$scripts/with-tf.sh" "$runtime" env -C "$dir" "$(binary "$dir")" -test.short -test.timeout 30m
  done
done
require_all_passed
