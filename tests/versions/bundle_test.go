//go:build slow

package versions

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var caughtMidSwap = regexp.MustCompile("changed while it was read|no such file or directory|has no saved_model.pb")

// bundle copies no model, so a mixture would show as a false verdict. Its folder is a file, to spare copying TensorFlow.
func bundle(t *testing.T, path string) (answer, error) {
	result := harness.Command(t, nil, "bundle", harness.Write(t, "", t.TempDir(), "file"), "--for", path)
	switch {
	case strings.Contains(result.Stderr, "cannot write the bundle"):
		return whole(1), nil
	case caughtMidSwap.MatchString(result.Stderr):
		return answer{}, errors.New(result.Stderr)
	}
	t.Log(result.Stderr)
	return answer{}, nil
}

func TestBundleSeesNoMixture(t *testing.T) {
	for name, w := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			whileSwapping(t, kind{ownKey: true}, w, bundle, 3, time.Second)
		})
	}
}
