package serving

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// versionsIn returns the folders of each version, by number. A number has several only for names such as 7 and 007. It
// resolves the path once, so that all are from one target of a link.
func versionsIn(path string) (map[int64][]string, error) {
	base, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the model: %w", err)
	}
	entries, err := os.ReadDir(base)
	versions, hasModels := map[int64][]string{}, false
	for _, entry := range entries {
		if number, numbered := modelfile.VersionOf(entry.Name()); numbered && entry.Type()&(fs.ModeDir|fs.ModeSymlink) != 0 {
			dir := filepath.Join(base, entry.Name())
			versions[number], hasModels = append(versions[number], dir), hasModels || modelfile.In(dir) != ""
		}
	}
	switch {
	case !hasModels && modelfile.In(base) != "": // a graph file beside numbered versions is ignored
		number, numbered := modelfile.VersionOf(filepath.Base(base))
		if !numbered {
			number = 1
		}
		return map[int64][]string{number: {base}}, nil
	case err != nil:
		return nil, fmt.Errorf("cannot open the model: %w", err)
	case len(versions) == 0:
		return nil, escape.Errorf("%s has no %s and no numbered version: put one in a folder such as %s; %s",
			base, modelfile.BinaryName, filepath.Join(base, "1"), modelfile.Advise(base, entries))
	}
	return versions, nil
}
