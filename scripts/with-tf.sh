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

# What is built with `opbridge env` runs on every runtime, so the cgo settings never change.
# They are kept, so that this stays quick, and works while the command's code is broken.
settings=$dev_cache/env/$(digest "$default" "$(stat -Lc %Y "$default/lib/libtensorflow.so.2")" \
  "$(cat "$root"/cmd/opbridge/internal/install/{cgo,stub}.go)")
make_settings() {
  mkdir -p "$settings"
  CGO_ENABLED=0 CGO_CPPFLAGS='' CGO_LDFLAGS='' OPBRIDGE_TF=$default go run -C "$root" ./cmd/opbridge env >"$settings/cgo"
}
once "$settings" make_settings

eval "$(<"$settings/cgo")"
export LD_LIBRARY_PATH=$runtime/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export OPBRIDGE_TF=$runtime
export OPBRIDGE_TEST_CLI=$root/opbridge OPBRIDGE_TEST_LIBRARY=$root/build/libopbridge_ops.so
# The graph is checked after each pass. A benchmark of rewriting sets this to nothing.
export OPBRIDGE_PASSES=${OPBRIDGE_PASSES-verify}
exec "$@"
