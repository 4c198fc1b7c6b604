// Package tf is the top of the packages that know TensorFlow's formats and its C API.
package tf

import "embed"

// Sources holds the code under this folder that decides what a rewritten copy of a model contains. See model.CodeDigest.
//
//go:embed checkpoint/*.go opdef/*.go tensor/*.go tfpb/tfpb.go wire/*.go
var Sources embed.FS
