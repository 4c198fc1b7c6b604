// Package model is the top of the packages that read and rewrite models.
package model

import (
	"crypto/sha256"
	"embed"
	"io/fs"
	"sync"
)

//go:embed */*.go
var sources embed.FS

// CodeDigest identifies the code that rewrites models, so that no copy outlives a change to a pass. It comes from
// the sources themselves: a version number could be forgotten, and a program's build id would keep two programs from sharing a copy.
var CodeDigest = sync.OnceValue(func() []byte {
	hash := sha256.New()
	names, _ := fs.Glob(sources, "*/*.go") // the pattern is valid, and what is embedded can be read
	for _, name := range names {
		source, _ := sources.ReadFile(name)
		hash.Write(source)
	}
	return hash.Sum(nil)
})
