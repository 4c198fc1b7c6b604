#!/usr/bin/env bash
# Usage: released.sh [COMMIT]
# Prints a cached checkout of a release, by default the last one, with its
# command built as ./opbridge and its kernel library in build/.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

commit=${1:-fec9690}
dir=$dev_cache/released/$commit

create() {
  git -C "$root" cat-file -e "$commit^{commit}" ||
    die "this clone lacks the released commit $commit: run 'git fetch --unshallow'"
  mkdir -p "$dir"
  git -C "$root" archive "$commit" | tar --extract --directory "$dir"
  cd "$dir" || exit
  CGO_ENABLED=0 go build -o opbridge ./cmd/opbridge
  mkdir -p build
  cp "$(./opbridge build)" build/
}

once "$dir" create
echo "$dir"
