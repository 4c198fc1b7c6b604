package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/folder"
)

// Key names a copy by its inputs: a version of a model, and a recipe for what to do to it.
type Key struct {
	files *snapshot.View
	// others names the entries of the model's folder that are not in files. The copy links to them.
	others []string
	// version is a hash of the files, and name a hash of the files and the recipe.
	version, name string
}

// NewKey reads the files, which must stay open until Put has returned.
// The checkpoint's data must have been checked against its index.
func NewKey(ctx context.Context, files *snapshot.View, recipe []byte) (*Key, error) {
	k := &Key{files: files}
	companions, _ := modelfile.Companions(files.Path()) // a folder that cannot be listed can still be loaded
	k.others = slices.DeleteFunc(companions, func(name string) bool {
		return name == recordName || slices.ContainsFunc(files.Files, func(f snapshot.File) bool { return f.Name == name })
	})
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q\n", files.Dir, k.others)
	isLinked := linkedPast(files, copyLimit)
	for _, file := range files.Files {
		fmt.Fprintf(hash, "%q\n", file.Name)
		switch {
		case file.Err != nil || file.Info.IsDir():
		case partOf(file) == weights: // no need to read it: the index has a checksum of each tensor
			fmt.Fprintln(hash, file.Info.Size())
		case partOf(file) == assets && isLinked(file): // too much to read at every start
			fmt.Fprintln(hash, file.Info.Size(), folder.ChangeTime(file.Info).UnixNano())
		default:
			fmt.Fprintln(hash, file.Info.Size())
			if err := readInto(ctx, hash, files.Path(file.Name)); err != nil {
				return nil, files.Outcome(err)
			}
		}
	}
	k.version = fmt.Sprintf("%.16x", hash.Sum(nil))
	hash.Write(recipe)
	k.name = fmt.Sprintf("%.16x", hash.Sum(nil))
	return k, files.Check()
}

// readInto copies a file to w in pieces, so that ctx can interrupt a long copy.
func readInto(ctx context.Context, w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for ctx.Err() == nil {
		if _, err := io.CopyN(w, file, 64<<20); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
