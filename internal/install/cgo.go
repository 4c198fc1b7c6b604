package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/locate"
)

// CgoEnv returns the environment variables with which a Go binding compiles against
// a runtime, and finds it again when the program starts. Flags already set in the
// environment are kept, after the new ones.
func CgoEnv(ctx context.Context, tf locate.Runtime) (map[string]string, error) {
	if tf.Include == "" {
		return nil, fmt.Errorf("%s, from %s, has no headers beside it; `opbridge install tensorflow` brings both",
			tf.Library, tf.Source)
	}
	lib := filepath.Dir(tf.Library)
	linkDir, err := linkFolder(ctx, tf.Library)
	if err != nil {
		return nil, err
	}
	// Unlike -Wl, -Xlinker does not split a path at its commas.
	link := []string{"-L" + linkDir, "-L" + lib, "-Xlinker", "-rpath=" + lib}
	link = slices.Compact(link)
	// Part of the C API lives in the framework. Programs that use none of it stay free of it.
	if _, err := os.Stat(filepath.Join(lib, frameworkLibrary)); err == nil {
		// Go probes the linker with the -Wl flags alone, so the library must not be in one.
		link = append(link, "-Wl,--push-state,--as-needed", "-l:"+frameworkLibrary, "-Wl,--pop-state")
	}
	env := map[string]string{}
	// Setting CGO_CFLAGS instead would drop Go's default of -O2 -g.
	for name, flags := range map[string][]string{"CGO_CPPFLAGS": {"-I" + tf.Include}, "CGO_LDFLAGS": link} {
		value, err := joinFlags(flags)
		if err != nil {
			return nil, err
		}
		env[name] = strings.TrimSpace(value + " " + strings.TrimSpace(strings.ReplaceAll(os.Getenv(name), value, "")))
	}
	return env, nil
}

// linkFolder returns a folder where -ltensorflow finds the library. A wheel has no
// file of that name and is not ours to change, so it gets a link in the cache.
func linkFolder(ctx context.Context, library string) (string, error) {
	const name = "libtensorflow.so"
	if dir := filepath.Dir(library); sameFile(filepath.Join(dir, name), library) {
		return dir, nil
	}
	in, err := New(os.Stderr)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(in.cache, "links", fmt.Sprintf("%.8x", sha256.Sum256([]byte(library))))
	if sameFile(filepath.Join(dir, name), library) {
		return dir, nil
	}
	work, err := in.begin(ctx)
	if err != nil {
		return "", err
	}
	defer work.end()
	return dir, work.link(library, filepath.Join(dir, name))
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
