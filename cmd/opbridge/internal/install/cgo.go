package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// BundleSearchPath is the entry by which a program built with CgoEnv finds the bundle beside it.
const BundleSearchPath = "$ORIGIN/" + locate.BundleName + "/lib"

// These end the flags that CgoEnv adds, so that a later call can tell them from the user's.
const (
	compileMark = "-DOPBRIDGE_ENV"
	// It makes the search path a RUNPATH, which LD_LIBRARY_PATH comes before.
	linkMark = "-Wl,--enable-new-dtags"
)

// field matches one flag, quoted as the go command reads it.
const field = `(?:"[^"]*"|'[^']*'|\S+)`

var (
	earlierCompileFlags = regexp.MustCompile(`(?:"-I[^"]*"|'-I[^']*'|-I\S+) ` + compileMark + ` ?`)
	earlierLinkFlags    = regexp.MustCompile(`(?:"-L[^"]*"|'-L[^']*'|-L\S+) ` + field + ` -Xlinker ["']?` +
		regexp.QuoteMeta("-rpath="+BundleSearchPath) + `.*? ` + linkMark + ` ?`)
)

// CgoEnv returns the environment variables with which a Go binding compiles against a runtime.
// The program then starts on the TensorFlow in LD_LIBRARY_PATH, else on a bundle beside it,
// else on that runtime. The user's own flags are kept, after the new ones.
func CgoEnv(ctx context.Context, tf locate.Installation) (map[string]string, error) {
	if tf.Include == "" {
		return nil, fmt.Errorf("%s, from %s, has no headers beside it; `opbridge install tensorflow` brings both",
			tf.Library, tf.Source)
	}
	stubs, err := stubFolder(ctx, tf.Library)
	if err != nil {
		return nil, err
	}
	lib := filepath.Dir(tf.Library)
	search := lib
	if needsForwarder(tf.Library) {
		search = stubs
	}
	// Setting CGO_CFLAGS instead would drop Go's default of -O2 -g.
	compile, err := joinFlags([]string{"-I" + tf.Include, compileMark})
	if err != nil {
		return nil, err
	}
	// Unlike -Wl, -Xlinker does not split a path at its commas.
	link, err := joinFlags([]string{"-L" + stubs, "-L" + lib, "-Xlinker", "-rpath=" + BundleSearchPath + ":" + search, linkMark})
	if err != nil {
		return nil, err
	}
	return map[string]string{
		"CGO_CPPFLAGS": replaceFlags(os.Getenv("CGO_CPPFLAGS"), earlierCompileFlags, compile),
		"CGO_LDFLAGS":  replaceFlags(os.Getenv("CGO_LDFLAGS"), earlierLinkFlags, link),
	}, nil
}

func replaceFlags(current string, earlier *regexp.Regexp, flags string) string {
	return strings.TrimSpace(flags + " " + strings.TrimSpace(earlier.ReplaceAllString(current, "")))
}

// joinFlags quotes as the go command reads: whole fields, with no escapes.
func joinFlags(flags []string) (string, error) {
	fields := make([]string, len(flags))
	for i, flag := range flags {
		switch {
		case !strings.ContainsAny(flag, " \t\r\n"):
			fields[i] = flag
		case !strings.Contains(flag, `"`):
			fields[i] = `"` + flag + `"`
		case !strings.Contains(flag, `'`):
			fields[i] = `'` + flag + `'`
		default:
			return "", fmt.Errorf("cgo cannot take %s, which has a space and both kinds of quote; move the runtime", flag)
		}
	}
	return strings.Join(fields, " "), nil
}
