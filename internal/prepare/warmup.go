package prepare

import (
	"bufio"
	"errors"
	"iter"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/tf/warmup"
)

// WarmUpRequests yields the requests in the loaded version's warm-up file, if it has one, as warmup.Read does. An error
// that concerns the whole file comes with the zero Request.
func (s *Session) WarmUpRequests() iter.Seq2[warmup.Request, error] {
	return func(yield func(warmup.Request, error) bool) {
		if err := s.readRequests(yield); err != nil {
			yield(warmup.Request{}, err)
		}
	}
}

func (s *Session) readRequests(yield func(warmup.Request, error) bool) (err error) {
	listed := s.source.Files.Files
	at := slices.IndexFunc(listed, func(f snapshot.File) bool { return f.Name == warmup.File })
	switch {
	case at < 0:
		return nil
	case listed[at].Info == nil || !listed[at].Info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	}
	files := s.files
	if files == nil {
		if files, err = s.source.Files.Open(); err != nil {
			return err
		}
		defer files.Close()
	}
	file, err := os.Open(files.Path(warmup.File))
	if err != nil {
		return files.Outcome(err)
	}
	defer file.Close()
	for request, err := range warmup.Read(bufio.NewReader(file)) {
		if changed := files.Check(); changed != nil {
			return changed
		}
		if !yield(request, err) {
			break
		}
	}
	return nil
}

var (
	// fileOps treat a string input as a file's path.
	fileOps = regexp.MustCompile(`^(ReadFile|MatchingFiles|ImmutableConst|LoadAndRemapMatrix|GenerateVocabRemapping|Restore(V2|Slice)?)$|^IO>`)
	// decodingOps need strings in some format, and fail with a line in TensorFlow's log on any other.
	decodingOps = regexp.MustCompile(`^(Decode|Deserialize)|^(ParseTensor|StringToNumber|ExtractJpegShape)$`)
	loopOps     = regexp.MustCompile(`^(While|StatelessWhile|For|XlaWhile)$`)
)

// TakesAnyInput reports whether a signature can be tried on made-up values. It cannot if it would use one as a file's
// name, decode one, or run a loop under XLA, which nothing can stop.
func (s *Session) TakesAnyInput(key string) bool {
	for use := range s.uses(key) {
		if fileOps.MatchString(use.Op()) || decodingOps.MatchString(use.Op()) || loopsInXLA(use) {
			return false
		}
	}
	return true
}

func loopsInXLA(use *needs.Use) bool {
	if use.Op() == "XlaCallModule" {
		return use.Module == nil || slices.ContainsFunc(use.Module.Terms, func(term string) bool { return strings.Contains(term, ".while") })
	}
	return use.Compiled && loopOps.MatchString(use.Op())
}

// Runs reports whether a signature may run an op that matches.
func (s *Session) Runs(key string, matches func(op string) bool) bool {
	for use := range s.uses(key) {
		if matches(use.Op()) {
			return true
		}
	}
	return false
}

// uses yields the kinds of node that a signature may run, in the model as it was exported.
func (s *Session) uses(key string) iter.Seq[*needs.Use] {
	return func(yield func(*needs.Use) bool) {
		entry := needs.Entry(slices.Index(s.source.Survey.Signatures, key))
		for _, use := range s.source.Survey.Uses {
			if (slices.Contains(use.Runs, entry) || slices.Contains(use.RunsIfStateful, entry)) && !yield(use) {
				return
			}
		}
	}
}
