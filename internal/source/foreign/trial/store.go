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
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
)

// verdict is what is known of one library on one runtime. It is only a cache:
// one that is damaged, or cannot be read or written, costs a trial and nothing else.
type verdict struct {
	// Failure is how it failed alone. If it is empty and Parts is nil, nothing is known.
	Failure string `json:",omitempty"`
	Parts   []Part `json:",omitempty"`
	// Passes has an entry for each CPU, and each sequence of earlier libraries, with which it has loaded.
	Passes []string `json:",omitempty"`
	// Companions holds the keys of the libraries in those sequences. It is consulted when no child process can be started.
	Companions []string `json:",omitempty"`
}

// maxPasses bounds a verdict's file. The oldest go first.
const maxPasses = 256

func passAfter(before []*Subject) string {
	ids := []string{cpuFeatures()}
	for _, s := range before {
		ids = append(ids, s.id)
	}
	return hashOf(ids...)
}

func (v *verdict) hasPassedAfter(before []*Subject) bool {
	return slices.Contains(v.Passes, passAfter(before))
}

func (v *verdict) addPass(before []*Subject) {
	if !v.hasPassedAfter(before) {
		v.Passes = append(v.Passes[max(0, len(v.Passes)+1-maxPasses):], passAfter(before))
	}
	for _, other := range before {
		if !slices.Contains(v.Companions, other.key) {
			v.Companions = append(v.Companions, other.key)
		}
	}
}

func hashOf(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "")))
	return hex.EncodeToString(sum[:16])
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

// format names the folder of the verdicts. Change it whenever the format of their files changes.
const format = "v2"

// file returns where a verdict on this runtime lies.
func (t *Trials) file(name string) (string, error) {
	dir, err := cache.Dir(cache.Trials, format)
	if err != nil {
		return "", err
	}
	// The start of the file holds its build id and headers, which tell builds of one version apart.
	build, err := digest(t.Runtime.Path, 64<<10)
	id := sha256.Sum256([]byte(t.Runtime.Version + build))
	return filepath.Join(dir, hex.EncodeToString(id[:12]), name+".json"), err
}

// record is a verdict's file.
type record struct {
	Verdict json.RawMessage
	// Checksum also covers the subject's id.
	Checksum string
}

// recall returns what is remembered of a subject, or the zero verdict.
func (t *Trials) recall(s *Subject) (v verdict) {
	path, err := t.file(s.id)
	if err != nil || !s.foreseen {
		return verdict{}
	}
	var r record
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &r) != nil || r.Checksum != hashOf(s.id, string(r.Verdict)) || json.Unmarshal(r.Verdict, &v) != nil {
		return verdict{}
	}
	return v
}

func (t *Trials) remember(s *Subject) {
	path, err := t.file(s.id)
	if err != nil || !s.foreseen {
		return
	}
	// These types always encode.
	encoded, _ := json.Marshal(s.verdict)
	content, _ := json.Marshal(record{encoded, hashOf(s.id, string(encoded))})
	_ = cache.WriteFile(path, content)
}
