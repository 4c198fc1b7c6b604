// Package model is the top of the packages that read and rewrite models.
package model

import (
	"crypto/sha256"
	"embed"
	"io/fs"
	"sync"

	"github.com/opbridge-go/opbridge/internal/op"
	"github.com/opbridge-go/opbridge/internal/tf"
)

//go:embed */*.go
var sources embed.FS

// rewriters holds the source code that decides what a rewritten copy contains.
var rewriters = []fs.FS{sources, op.Sources, tf.Sources}

// CodeDigest identifies the code that rewrites models, so that no copy outlives a change to that code. It comes from
// the sources themselves: a version number could be forgotten, and a program's build id would keep two programs from sharing a copy.
var CodeDigest = sync.OnceValue(func() []byte {
	hash := sha256.New()
	for _, tree := range rewriters {
		names, _ := fs.Glob(tree, "*/*.go") // the pattern is valid, and what is embedded can be read
		for _, name := range names {
			source, _ := fs.ReadFile(tree, name)
			hash.Write(source)
		}
	}
	return hash.Sum(nil)
})
