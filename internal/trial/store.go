package trial

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/opbridge-go/opbridge/internal/locate"
)

// verdict is what is remembered of one library on one runtime. It is only a
// cache: one that cannot be read or written costs a trial, and nothing else.
type verdict struct {
	// Failure is empty if the library loaded.
	Failure string `json:",omitempty"`
	Parts   []Part `json:",omitempty"`
	// Companions holds the keys of the libraries that it has loaded after.
	Companions []string `json:",omitempty"`
}

// Digest returns the hash of a file's content.
func Digest(path string) (string, error) { return digest(path, math.MaxInt64) }

// digest hashes a file's size and its first bytes.
func digest(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, info.Size())
	_, err = io.Copy(hash, io.LimitReader(file, limit))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// folder returns where the verdicts for this runtime lie.
func (t *Trials) folder() (string, error) {
	cache, err := locate.CacheDir()
	if err != nil {
		return "", err
	}
	// The start of the file holds its build id and headers, which tell builds of one version apart.
	build, err := digest(t.Runtime.Path, 64<<10)
	id := sha256.Sum256([]byte(t.Runtime.Version + build))
	return filepath.Join(cache, "trials", "v"+protocolVersion, hex.EncodeToString(id[:12])), err
}

func (t *Trials) recall(s *Subject) *verdict {
	folder, err := t.folder()
	if err != nil {
		return nil
	}
	var v verdict
	data, err := os.ReadFile(filepath.Join(folder, s.key+".json"))
	if err != nil || json.Unmarshal(data, &v) != nil || v.Failure == "" && len(v.Parts) != len(s.Files) {
		return nil
	}
	return &v
}

func (t *Trials) remember(s *Subject) {
	folder, err := t.folder()
	if err != nil || os.MkdirAll(folder, 0o755) != nil {
		return
	}
	file, err := os.CreateTemp(folder, ".verdict")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	// Readable by all: an image is often built by one user and run by another.
	written := json.NewEncoder(file).Encode(s.verdict) == nil && file.Chmod(0o644) == nil
	if file.Close() == nil && written {
		_ = os.Rename(file.Name(), filepath.Join(folder, s.key+".json"))
	}
}
