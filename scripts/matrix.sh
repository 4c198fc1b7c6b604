#!/usr/bin/env bash
# Usage: matrix.sh "PACKAGE..." [RUNTIME...]
# Runs one build of the packages' Go tests, and the conformance cases if they are
# there, on each runtime: by default, those of runtimes.txt. `make matrix` calls it.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$root" || exit

read -ra packages <<<"$1"
shift
runtimes=("$@")
((${#runtimes[@]} > 0)) || mapfile -t runtimes < <(tr ' ' : <"$scripts/runtimes.txt")
conformance=../shared/conformance/check

listing=$("$scripts/with-tf.sh" default go list \
  -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' "${packages[@]}")
mapfile -t dirs <<<"$listing"
binary() { echo "$root/build/matrix${1#"$root"}/package.test"; }
for dir in "${dirs[@]}"; do
  "$scripts/with-tf.sh" default go test -c -o "$(binary "$dir")" "$dir"
done

# check NAME COMMAND... prints one line for a command, and its output if it fails.
failures=()
check() {
  local name=$1 start=$SECONDS output
  shift
  if output=$("$@" 2>&1); then
    echo "passed  $name ($((SECONDS - start))s)"
  else
    printf '%s\nFAILED  %s\n' "$output" "$name"
    failures+=("$name")
  fi
}

for runtime in "${runtimes[@]}"; do
  "$scripts/runtime.sh" "$runtime" >/dev/null
  on_runtime=("$scripts/with-tf.sh" "$runtime")
  for dir in "${dirs[@]}"; do
    check "$runtime ${dir#"$root"/}" "${on_runtime[@]}" env -C "$dir" "$(binary "$dir")" -test.timeout 30m
  done
  [[ -x $conformance ]] || continue
  version=()
  [[ $runtime =~ [0-9]+\.[0-9]+ ]] && version=(--tf-version "${BASH_REMATCH[0]}")
  for mode in native fallback converted; do
    check "$runtime conformance, $mode" "${on_runtime[@]}" env "OPBRIDGE_LIBRARY_PATH=$root/build" \
      "$conformance" --cli ./opbridge --mode "$mode" "${version[@]}"
  done
done

((${#failures[@]} == 0)) || die "failed:$(printf '\n  %s' "${failures[@]}")"
