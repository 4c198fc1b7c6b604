// Package ydf reads the decision forests among a model's assets, which are in the format of Yggdrasil Decision Forests,
// and writes them as the tensors of package forest. A forest is a file from elsewhere, so nothing in it is trusted.
package ydf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/op/forest"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// UnknownError says that a forest is of a kind that we cannot run, though TensorFlow Decision Forests may.
type UnknownError struct{ error }

// DamageError says that a forest's files are damaged, so that no implementation could read them.
type DamageError struct{ error }

// Unwrap returns the cause.
func (e DamageError) Unwrap() error { return e.error }

func unknown(format string, args ...any) error { return UnknownError{fmt.Errorf(format, args...)} }

// A loader is a node that loads a forest.
type loader struct {
	prefix    string
	forLeaves bool
	// folder is the node that gets the forest's folder by cutting the name off the path of
	// its "done" file. It is nil if the path comes from elsewhere.
	folder *graph.Node
}

func loadersOf(g *graph.Graph) (loaders []loader) {
	for body, def := range g.Defs() {
		if def.GetOp() != forest.Load {
			continue
		}
		n := body.Node(def.GetName())
		isForLeaves := func(kind []byte) bool { return string(kind) == forest.ForLeaves }
		l := loader{prefix: string(n.Attr("file_prefix").GetS()), forLeaves: slices.ContainsFunc(n.Attr("output_types").GetList().GetS(), isForLeaves)}
		if from := n.Input(1).Node(); from.Op() == "StaticRegexReplace" && string(from.Attr("pattern").GetS()) == l.prefix+"done" {
			l.folder = from
		}
		loaders = append(loaders, l)
	}
	return loaders
}

// Check reads all of a graph's forests, and keeps nothing. It returns a DamageError in preference
// to an UnknownError. Any other error comes from the context, or from a lack of memory.
func Check(ctx context.Context, g *graph.Graph, assets fs.FS) (unknownKind error) {
	seen := map[string]bool{}
	for _, l := range loadersOf(g) {
		if seen[l.prefix] && l.folder != nil {
			continue
		}
		seen[l.prefix] = true
		if _, _, err := l.read(ctx, g, assets); errors.As(err, &UnknownError{}) {
			unknownKind = err
		} else if err != nil {
			return err
		}
	}
	return unknownKind
}

// Files is how Convert changes a model's assets.
type Files struct {
	Added   map[string][]byte
	Dropped []string
}

// Convert makes the assets that the composition of forest.Load reads, and lists them in the graph in place of the YDF files.
func Convert(ctx context.Context, g *graph.Graph, assets fs.FS) (Files, error) {
	files := Files{Added: map[string][]byte{}}
	added, dropped := map[string][]string{}, map[string][]string{}
	loaders := loadersOf(g)
	for _, l := range loaders {
		name := forest.FileName(l.prefix, l.forLeaves)
		if files.Added[name] != nil && l.folder != nil {
			continue
		}
		words, sources, err := l.read(ctx, g, assets)
		if err != nil {
			return Files{}, err
		}
		files.Added[name], added[l.prefix], dropped[l.prefix] = memory.Bytes(words), append(added[l.prefix], name), sources
	}
	for _, l := range loaders {
		// Anchor the pattern. The original would also cut "done" out of a folder's name.
		l.folder.SetAttr("pattern", tfpb.StringAttr(regexp.QuoteMeta(l.prefix)+"done$"))
	}
	// Python copies only the assets that the graph lists, so rename the old entries to the
	// new files. There are more old files than new, so every new one gets an entry.
	renamed := map[string]string{}
	for prefix, sources := range dropped {
		for i, source := range sources {
			renamed[source], files.Dropped = added[prefix][i%len(added[prefix])], append(files.Dropped, source)
		}
	}
	return files, modelfile.RenameAssets(g.Meta, renamed)
}

// read returns a forest's tensor, and the names of the files that it stands for.
func (l loader) read(ctx context.Context, g *graph.Graph, assets fs.FS) (words []int32, sources []string, err error) {
	isListed := func(name string) bool {
		return slices.ContainsFunc(modelfile.Assets(g.Meta), func(asset *tfpb.AssetFileDef) bool { return asset.GetFilename() == l.prefix+name })
	}
	switch {
	case l.folder == nil || strings.Contains(l.prefix, "/") || !isListed("done"):
		err = unknown("it is not among the model's assets")
	case isListed(headerFile+"_1") || isListed(specFile+"_1") || isListed(shardName(0, 1)+"_1"):
		err = errors.New("two forests were saved under the same names, which takes decision forests 0.2.5 or later to avoid")
	default:
		words, sources, err = readForest(ctx, folder{assets, l.prefix}, l.forLeaves)
	}
	return words, sources, l.explain(ctx, err)
}

func (l loader) explain(ctx context.Context, err error) error {
	which := escape.Sprintf("the forest assets/%s*", l.prefix)
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, memory.ErrExhausted):
		return fmt.Errorf("read %s: %w", which, err)
	case errors.Is(err, memory.ErrTooLarge):
		return unknown("opbridge's own ops cannot run %s: it would take more than %d bytes", which, memory.MaxResult)
	case errors.As(err, &UnknownError{}):
		return unknown("opbridge's own ops cannot run %s: %v", which, err)
	}
	return DamageError{fmt.Errorf("%s cannot be read: %w", which, err)}
}
