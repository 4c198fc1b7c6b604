#!/usr/bin/env bash
# Usage: protoc.sh FILE.proto
# Writes the Go code for a schema beside it.
set -euo pipefail

prefix=$("$(dirname "$0")/tool.sh" libprotobuf=6.31.1)
plugin=$(mktemp)
trap 'rm -f "$plugin"' EXIT
go build -o "$plugin" google.golang.org/protobuf/cmd/protoc-gen-go
"$prefix/bin/protoc" -I . -I "$(dirname "$0")/../internal/tf/tfpb" -I "$prefix/include" --plugin=protoc-gen-go="$plugin" --go_out=paths=source_relative:. "$1"
