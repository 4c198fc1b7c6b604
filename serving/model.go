package serving

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
)

// Model says where a model's versions are, and which of them to serve.
type Model struct {
	Name string
	// Path is a folder of numbered versions, or one SavedModel, or a link to either, which may be repointed.
	// The version of a lone SavedModel is its folder's name if that is a number, and else 1.
	Path string

	// Set at most one of these. Latest serves so many of the highest versions that are good, and is 1 by default.
	Latest   int
	All      bool
	Specific []int64

	// Labels name versions, which are served whatever Latest is. A label
	// that is moved goes on naming its old version until the new one is ready.
	Labels map[string]int64
}

var remotePath = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)

// checked validates a Model, and returns a deep copy with an absolute path and the default policy filled in.
func (m Model) checked() (*Model, error) {
	m.Path, m.Specific, m.Labels = strings.TrimPrefix(m.Path, "file://"), slices.Clone(m.Specific), maps.Clone(m.Labels)
	if err := m.check(); err != nil {
		return nil, fmt.Errorf("model %q: %w", m.Name, err)
	}
	if !m.All && len(m.Specific) == 0 {
		m.Latest = cmp.Or(m.Latest, 1)
	}
	if modelfile.IsGraphName(filepath.Base(m.Path)) {
		m.Path = filepath.Dir(m.Path)
	}
	var err error
	m.Path, err = filepath.Abs(m.Path)
	return &m, err
}

func (m *Model) check() error {
	switch {
	case m.Name == "" || !utf8.ValidString(m.Name):
		return errors.New("it needs a name, in UTF-8")
	case m.Path == "":
		return errors.New("it needs a path")
	case remotePath.MatchString(m.Path):
		return fmt.Errorf("%s paths are not supported: mount or copy %q to a local folder, and give that", remotePath.FindString(m.Path), m.Path)
	case m.Latest < 0 || slices.ContainsFunc(m.Specific, func(version int64) bool { return version < 0 }):
		return errors.New("its policy has a negative number")
	case m.Latest > 0 && m.All || len(m.Specific) > 0 && (m.Latest > 0 || m.All):
		return errors.New("it has several policies: set only one of Latest, All and Specific")
	}
	for label, version := range m.Labels {
		if label == "" {
			return errors.New("it has an empty label")
		} else if version < 0 || len(m.Specific) > 0 && !slices.Contains(m.Specific, version) {
			return fmt.Errorf("its label %q names version %d, which its policy does not serve: add that to the policy", label, version)
		}
	}
	return nil
}

// named returns the versions that must be served whatever else is there.
func (m *Model) named() []int64 {
	return slices.AppendSeq(slices.Clone(m.Specific), maps.Values(m.Labels))
}
