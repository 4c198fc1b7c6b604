#!/usr/bin/env bash
# Usage: bazel.sh COMMAND ARGUMENT...
# Runs conda-forge's Bazel with no network but the package managers'. With a Bazel 6 of
# your own that can fetch its rules, plain `bazel build //...` does the same.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# >= 1)) || die "usage: bazel.sh COMMAND ARGUMENT..."
prefix=$("$scripts/tool.sh" bazel=6.5.0)

# Bazel loads these three even for a workspace that names none.
rules=$dev_cache/bazel-rules
fetch_rules() {
  mkdir -p "$rules"
  (cd "$rules" && apt-get download bazel-rules-cc bazel-rules-java bazel-skylib) ||
    die "Bazel's rules come from Debian's packages; run 'apt-get update', or use your own Bazel."
  for package in "$rules"/*.deb; do dpkg-deb --extract "$package" "$rules"; done
}
once "$rules" fetch_rules

export LD_LIBRARY_PATH=$prefix/lib
exec "$prefix/bin/bazel-real" --batch --output_user_root="$dev_cache/bazel" "$1" \
  --override_repository=rules_cc="$rules/usr/share/bazel/rules/cc" \
  --override_repository=rules_java="$rules/usr/share/bazel/rules/java" \
  --override_repository=bazel_skylib="$rules/usr/share/bazel/tools/skylib" \
  --noshow_progress --symlink_prefix=build/bazel- "${@:2}"
