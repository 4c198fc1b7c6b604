#!/usr/bin/env bash
# Usage: apidiff.sh
# Fails if the public API has changed in a way that would break a program written for the last release.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

version=v0.0.0-20261121134650-e1094eeca1b5
tool=$dev_cache/go/apidiff-$version
once "$tool" env GOBIN="$tool" go install "golang.org/x/exp/cmd/apidiff@$version"

released=$("$scripts/released.sh")
api=$(mktemp -d)
trap 'rm -rf "$api"' EXIT
cd "$root" || exit
module=$(go list -m)

status=0
for package in abi cops inference loader ops ops/tfop savedmodel; do
  "$scripts/with-tf.sh" default env -C "$released" "$tool/apidiff" -w "$api/released" "$module/$package"
  broken=$("$scripts/with-tf.sh" default "$tool/apidiff" -incompatible "$api/released" "$module/$package")
  # No program can name an option's parameter, so its type is no part of the API.
  broken=$(grep -vxF -e '- Option: changed from func(*settings) to func(*settings)' <<<"$broken") || true
  [[ -z $broken ]] || { printf '%s:\n%s\n' "$package" "$broken" && status=1; }
done
exit "$status"
