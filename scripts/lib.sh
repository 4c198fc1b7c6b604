# shellcheck shell=bash
# What the set-up scripts share. They print a result on stdout, and progress on stderr.
set -euo pipefail
shopt -s inherit_errexit

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(dirname "$scripts")
dev_cache=${XDG_CACHE_HOME:-$HOME/.cache}/opbridge/dev
export scripts root dev_cache

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# default_version prints the version of the default runtime: the last wheel listed.
default_version() {
  awk '$1 == "wheel" { version = $2 } END { print version }' "$scripts/runtimes.txt"
}

# digest WORD... prints a short name for its arguments.
digest() {
  printf '%s\n' "$@" | sha256sum | cut -c1-10
}

# once DIR COMMAND... runs a command that fills DIR, unless one already has.
# Concurrent callers wait, and the remains of an interrupted run are discarded.
# Environments hold their own path, so they cannot be built elsewhere and moved.
once() {
  local dir=$1
  shift
  [[ -e $dir/.complete ]] && return
  mkdir -p "$(dirname "$dir")"
  (
    flock 9
    [[ -e $dir/.complete ]] && exit
    rm -rf "$dir"
    "$@" >&2
    touch "$dir/.complete"
  ) 9>"$dir.lock"
}

# check NAME COMMAND... prints one line for a command, and its output if it fails. The script
# goes on after a failure, so it must end with require_all_passed.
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

require_all_passed() {
  ((${#failures[@]} == 0)) || die "failed:$(printf '\n  %s' "${failures[@]}")"
}
