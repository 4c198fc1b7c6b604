package store

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
)

// Content is what a copy has that its source lacks.
type Content struct {
	// Graph is the rewritten graph, or nil to keep the source's.
	Graph []byte
	// Weights writes a checkpoint at the given prefix, in place of the source's. It is nil to keep the source's.
	Weights func(prefix string) error
	// Assets holds new files for the folder of assets, and Dropped names those there that the copy leaves out.
	Assets  map[string][]byte
	Dropped []string
	// Notes are opaque data from the caller, which Copy.Notes gives back.
	Notes []byte
	// OnlyNotes stores the notes without a model, to remember that the recipe leaves this model unchanged.
	OnlyNotes bool
}

// replaces reports whether c replaces or drops a file of the source.
func (c Content) replaces(file snapshot.File) bool {
	part := partOf(file)
	if name, isAsset := strings.CutPrefix(file.Name, assetsFolder); isAsset {
		return c.Assets[name] != nil || slices.Contains(c.Dropped, name)
	}
	return part == graph && c.Graph != nil || (part == index || part == weights) && c.Weights != nil
}

const assetsFolder = "assets/"

// writeNew adds the new assets and checkpoint to a model's folder, and returns the names of their files.
func (c Content) writeNew(dir string) (names []string, err error) {
	// The copy's assets folder may be a link to the source's. Writing through a Root refuses to follow it there.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err = c.writeWeights(dir)
	for _, name := range slices.Sorted(maps.Keys(c.Assets)) {
		if err == nil {
			names, err = append(names, assetsFolder+name), root.WriteFile(assetsFolder+name, c.Assets[name], 0o600)
		}
	}
	return names, err
}

// writeWeights adds the new checkpoint, if there is one, to a model's folder, and returns the names of its files.
func (c Content) writeWeights(dir string) (names []string, err error) {
	if c.Weights == nil {
		return nil, nil
	}
	folder := filepath.Dir(modelfile.Checkpoint)
	if err := os.MkdirAll(filepath.Join(dir, folder), 0o777); err != nil {
		return nil, err
	}
	if err := c.Weights(filepath.Join(dir, modelfile.Checkpoint)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(dir, folder))
	for _, entry := range entries {
		if name := filepath.Join(folder, entry.Name()); c.replaces(snapshot.File{Name: name}) {
			names = append(names, name)
		}
	}
	return names, err
}

// copyLimit is the largest checkpoint data, or set of assets, that is copied. Larger ones are linked,
// since copying would delay the start, and a temporary folder may count as the process's memory.
const copyLimit = 32 << 20

// part groups the files that are copied or linked together.
type part int

const (
	graph part = iota
	index
	weights
	assets
)

func partOf(file snapshot.File) part {
	switch {
	case modelfile.IsGraphName(file.Name):
		return graph
	case file.Name == modelfile.Checkpoint+".index":
		return index
	case strings.HasPrefix(file.Name, modelfile.Checkpoint+".data-"):
		return weights
	}
	return assets
}

// linkedPast returns a test for which files to link and not copy: unreadable ones, and
// those of any part but the index that is larger than limit.
func linkedPast(files *snapshot.View, limit int64) func(snapshot.File) bool {
	sizes := map[part]int64{}
	for _, file := range files.Files {
		if file.Err == nil && !file.Info.IsDir() {
			sizes[partOf(file)] += file.Info.Size()
		}
	}
	return func(file snapshot.File) bool {
		return file.Err != nil || !file.Info.IsDir() && partOf(file) != index && sizes[partOf(file)] > limit
	}
}

// recordName is the file in a copy that holds its record. Holders lock it, and its modification time is the copy's last use.
const recordName = ".opbridge-source"

// record says what a copy is made from, and which files it must have. Paths are bytes, since a JSON string must be valid UTF-8.
type record struct {
	Source    []byte
	Version   string
	Notes     []byte
	Unmixable bool
	Entries   []entry
}

// entry is a link, or else a file with a checksum.
type entry struct {
	Name, Link []byte
	Checksum   uint32
}

func (k *Key) record() record { return record{Source: []byte(k.files.Dir), Version: k.version} }

func readRecord(dir string) (r record, err error) {
	data, err := os.ReadFile(filepath.Join(dir, recordName))
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	return r, err
}

func (r record) isIntact(dir string) bool {
	return !slices.ContainsFunc(r.Entries, func(want entry) bool {
		got, err := readEntry(dir, string(want.Name))
		return err != nil || string(got.Link) != string(want.Link) || got.Checksum != want.Checksum
	})
}

func readEntry(dir, name string) (entry, error) {
	path := filepath.Join(dir, name)
	if target, err := os.Readlink(path); err == nil {
		return entry{Name: []byte(name), Link: []byte(target)}, nil
	}
	hash := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	err := readInto(context.Background(), hash, path)
	return entry{Name: []byte(name), Checksum: hash.Sum32()}, err
}

// write writes the copy into dir. If that fails, as for lack of room, it tries again with links in place of copied files.
func (k *Key) write(ctx context.Context, dir string, content Content) (err error) {
	for _, limit := range []int64{copyLimit, 0} {
		err = errors.Join(os.RemoveAll(dir), k.writeWithin(ctx, limit, dir, content))
		if err == nil {
			break
		}
	}
	return k.files.Outcome(err)
}

func (k *Key) writeWithin(ctx context.Context, limit int64, dir string, content Content) error {
	// Keep the copy private, since the source may be.
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	w := writer{dir: dir, source: k.files, record: k.record()}
	w.Notes, w.Unmixable = content.Notes, true
	if !content.OnlyNotes {
		w.addModel(ctx, content, linkedPast(k.files, limit))
		for _, name := range k.others {
			w.link(name)
		}
	}
	if w.err != nil {
		return w.err
	}
	encoded, err := json.Marshal(w.record)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, recordName), encoded, 0o600)
}

// writer fills a copy's folder and its record, and keeps the first error.
type writer struct {
	record
	dir    string
	source *snapshot.View
	err    error
}

func (w *writer) addModel(ctx context.Context, content Content, isLinked func(snapshot.File) bool) {
	if content.Graph != nil {
		w.add(modelfile.BinaryName, func(path string) error { return os.WriteFile(path, content.Graph, 0o600) })
	}
	for _, file := range w.source.Files {
		switch {
		case w.err != nil:
		case content.replaces(file):
		case isLinked(file):
			w.link(file.Name)
			w.Unmixable = w.Unmixable && partOf(file) == weights
		case file.Info.IsDir():
			w.err = os.Mkdir(filepath.Join(w.dir, file.Name), 0o700)
		default:
			w.add(file.Name, func(path string) error {
				return writeFile(path, 0o600, func(to *os.File) error { return readInto(ctx, to, w.source.Path(file.Name)) })
			})
		}
	}
	var written []string
	if w.err == nil {
		written, w.err = content.writeNew(w.dir)
	}
	for _, name := range written {
		w.add(name, func(string) error { return nil })
	}
}

// link links to a file of the source by name, without resolving the source's own links.
// A Kubernetes volume repoints those whenever any of its files changes.
func (w *writer) link(name string) {
	w.add(name, func(path string) error { return os.Symlink(filepath.Join(w.source.Dir, name), path) })
}

func (w *writer) add(name string, create func(path string) error) {
	if w.err == nil {
		w.err = create(filepath.Join(w.dir, name))
	}
	if w.err == nil {
		var added entry
		added, w.err = readEntry(w.dir, name)
		w.Entries = append(w.Entries, added)
	}
}

// writeFile makes a file that does not exist yet.
func writeFile(path string, mode os.FileMode, fill func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}
