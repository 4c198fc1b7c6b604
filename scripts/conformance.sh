#!/usr/bin/env bash
# Usage: conformance.sh RUNTIME...
# Runs the command on the conformance cases, which are kept beside the repository, in each mode that applies to them.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"
cd "$root" || exit

(($# > 0)) || die "usage: conformance.sh RUNTIME..."
conformance=../shared/conformance
if [[ ! -x $conformance/check ]]; then
  echo "NOT RUN: the conformance cases, since $conformance is absent"
  exit
fi
# This case wants BoostedTreesBucketize refused, and loading/transform_bucketize wants it to run, as it does.
superseded=(--skip kernel_removed)
# An installed package would answer in our place.
empty_cache=$(mktemp -d)
trap 'rm -rf "$empty_cache"' EXIT

for runtime in "$@"; do
  [[ $runtime != default ]] || runtime=wheel:$(default_version)
  "$scripts/runtime.sh" "$runtime" >/dev/null
  version=()
  [[ $runtime =~ [0-9]+\.[0-9]+ ]] && version=(--tf-version "${BASH_REMATCH[0]}")
  suites=(cases:{native,fallback,converted,optimized} {text,unicode}:{native,fallback})
  # These have stock ops of 2.13.
  [[ ${version[1]:-} =~ ^2\.([89]|1[012])$ ]] || suites+=(fusion:optimized forests:{native,fallback,converted})
  # Which models can run depends on the runtime, and these cases are for the newest.
  [[ $runtime != *"$(default_version)" ]] || suites+=({verdicts,loading}:{native,fallback} guards:optimized)
  for suite in "${suites[@]}"; do
    check "$runtime conformance, $suite" "$scripts/with-tf.sh" "$runtime" env "OPBRIDGE_LIBRARY_PATH=$root/build" "XDG_CACHE_HOME=$empty_cache" \
      "$conformance/check" --cli ./opbridge --cases "$conformance/${suite%:*}" --mode "${suite#*:}" "${version[@]}" "${superseded[@]}"
  done
done
require_all_passed
