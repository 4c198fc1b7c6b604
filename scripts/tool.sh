#!/usr/bin/env bash
# Usage: tool.sh NAME=VERSION...
# Prints the prefix of a cached conda-forge environment that holds these packages.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# > 0)) || die "usage: tool.sh NAME=VERSION..."
prefix=$dev_cache/conda/${1%%[^a-z0-9_-]*}-$(digest "$@")

create() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "$* comes from conda-forge, which needs micromamba, mamba or conda on PATH." \
      "'make demo' and 'make test' work without them."
  echo "Installing $* from conda-forge"
  # They share a package cache, which two at once can corrupt.
  flock "$dev_cache/conda/.lock" \
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" ||
    die "could not install $*; '${conda##*/} search -c conda-forge NAME' lists the versions"
}

once "$prefix" create "$@"
echo "$prefix"
