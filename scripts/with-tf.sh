#!/usr/bin/env bash
# Usage: with-tf.sh RUNTIME COMMAND...
# Runs a command with a runtime (named as for runtime.sh) and the settings that Go's
# tests need, as in: scripts/with-tf.sh 2.15.0 go test ./loader
# The tests also need the command and the kernel library, from `make build`.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/lib.sh"

(($# >= 2)) || die "usage: with-tf.sh RUNTIME COMMAND..."
default=$("$scripts/runtime.sh" default)
runtime=$("$scripts/runtime.sh" "$1")
shift

# Google's and conda-forge's builds version their symbols differently, so a program
# linked to one does not start on the other. Linked to a stub with the same names and
# no versions, one build runs on all, and the cgo settings never change.
stub=$dev_cache/stub/$(basename "$default")
make_stub() {
  mkdir -p "$stub"
  nm --dynamic --defined-only "$default"/lib/libtensorflow_{cc,framework}.so.2 |
    sed -En 's/.* T (TFE?_[A-Za-z0-9_]+).*/void \1(void) {}/p' | sort -u |
    "${CC:-cc}" -x c -shared -fPIC -Wl,-soname,libtensorflow.so.2 -o "$stub/libtensorflow.so" -
}
once "$stub" make_stub

export CGO_CPPFLAGS="\"-I$default/include\"" CGO_LDFLAGS="\"-L$stub\""
export LD_LIBRARY_PATH=$runtime/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export OPBRIDGE_TF=$runtime
export OPBRIDGE_TEST_CLI=$root/opbridge OPBRIDGE_TEST_LIBRARY=$root/build/libopbridge_ops.so
exec "$@"
