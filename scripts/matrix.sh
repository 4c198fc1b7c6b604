#!/usr/bin/env bash
# Usage: matrix.sh "PACKAGE..." [RUNTIME...]
# Runs one build of the packages' Go tests, and the conformance cases if they are
# there, on each runtime: by default, those of runtimes.txt. `make matrix` calls it.
# It leaves to `make test` the Go tests on the default runtime, and those whose names
# end in _Once, which are the same on every runtime.
#
# If $EVERYWHERE is a pattern, each runtime but the default runs the Go tests that match it,
# and only its share of the other tests and of the conformance suites.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$root" || exit

read -ra packages <<<"$1"
shift
runtimes=("$@")
((${#runtimes[@]} > 0)) || mapfile -t runtimes < <(tr ' ' : <"$scripts/runtimes.txt")
conformance=../shared/conformance
# This case wants BoostedTreesBucketize refused, and loading/transform_bucketize wants it to run, as it does.
superseded=(--skip kernel_removed)
# An installed package would answer in our place.
empty_cache=$(mktemp -d)
trap 'rm -rf "$empty_cache"' EXIT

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

# tests_for_turn DIR prints the tests in a folder that this runtime runs, joined by |.
# The length of its name decides whose share a test is, so that adding one moves no other.
tests_for_turn() {
  sed -nE 's/^func ((Test|Fuzz|Example)\w*)\(.*/\1/p' "$1"/*_test.go |
    awk -v everywhere="$EVERYWHERE" -v turn="$turn" -v shares="$shares" \
      '$0 != "TestMain" && ($0 ~ everywhere || length % shares == turn)' | paste -sd '|'
}

default=wheel:$(default_version)
shares=$(printf '%s\n' "${runtimes[@]}" | grep -cvxF "$default") || true
turn=-1
for runtime in "${runtimes[@]}"; do
  "$scripts/runtime.sh" "$runtime" >/dev/null
  on_runtime=("$scripts/with-tf.sh" "$runtime")
  if [[ $runtime != "$default" ]]; then
    turn=$((turn + 1))
    for dir in "${dirs[@]}"; do
      flags=(-test.timeout 30m -test.skip '_Once$')
      if [[ ${EVERYWHERE:-} ]]; then
        tests=$(tests_for_turn "$dir")
        [[ $tests ]] || continue
        flags+=(-test.run "^($tests)\$")
      fi
      check "$runtime ${dir#"$root"/}" "${on_runtime[@]}" env -C "$dir" "$(binary "$dir")" "${flags[@]}"
    done
  fi
  [[ -x $conformance/check ]] || continue
  version=()
  [[ $runtime =~ [0-9]+\.[0-9]+ ]] && version=(--tf-version "${BASH_REMATCH[0]}")
  suites=(cases:{native,fallback,converted,optimized} text:{native,fallback})
  # Every fusion case has stock ops of 2.13.
  [[ ${version[1]:-} =~ ^2\.([89]|1[012])$ ]] || suites+=(fusion:optimized)
  # Which models can run depends on the runtime, and those cases are for the newest.
  [[ $runtime != *"$(default_version)" ]] || suites+=({verdicts,loading}:{native,fallback} guards:optimized)
  # The forests are for 2.13 and later. conda-forge's 2.19.1, which no package of theirs fits, runs them in every mode.
  whole_from=${#suites[@]}
  [[ ${version[1]:-} =~ ^2\.([89]|1[012])$ ]] || suites+=(forests:{native,fallback,converted})
  [[ $runtime == conda:2.19.1 ]] || whole_from=${#suites[@]}
  for i in "${!suites[@]}"; do
    if [[ ${EVERYWHERE:-} && $runtime != "$default" ]] && ((i < whole_from && i % shares != turn)); then continue; fi
    suite=${suites[i]}
    check "$runtime conformance, $suite" "${on_runtime[@]}" env "OPBRIDGE_LIBRARY_PATH=$root/build" "XDG_CACHE_HOME=$empty_cache" \
      "$conformance/check" --cli ./opbridge --cases "$conformance/${suite%:*}" --mode "${suite#*:}" "${version[@]}" "${superseded[@]}"
  done
done

((${#failures[@]} == 0)) || die "failed:$(printf '\n  %s' "${failures[@]}")"
