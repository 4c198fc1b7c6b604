// Package op is the top of the packages that define ops.
package op

import "embed"

// Sources holds the code under this folder that decides what a rewritten copy of a model contains. See model.CodeDigest.
//
//go:embed compose/*.go forest/*.go fused/*.go text/bert_tokenize.go
var Sources embed.FS
