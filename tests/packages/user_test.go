// Package packages installs what models need, as a user would, and follows the remedies
// that are printed. `make packages` runs it.
package packages

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// user has a cache of their own, which starts empty, and no TensorFlow unless env names one.
type user struct {
	t     *testing.T
	cache string
	env   []string
}

func newUser(t *testing.T, env ...string) *user {
	home, err := os.UserCacheDir()
	require.NoError(t, err)
	u := &user{t: t, cache: t.TempDir()}
	u.env = append([]string{
		"XDG_CACHE_HOME=" + u.cache, "PIP_CACHE_DIR=" + filepath.Join(home, "pip"),
		"OPBRIDGE_TF=", "LD_LIBRARY_PATH=", "CONDA_PREFIX=", "VIRTUAL_ENV=",
		"PATH=" + filepath.Dir(harness.Env(t, "OPBRIDGE_TEST_CLI")) + ":" + os.Getenv("PATH"),
	}, env...)
	return u
}

// exits runs the command, and requires an exit code.
func (u *user) exits(code int, args ...string) harness.Result {
	u.t.Helper()
	result := harness.Command(u.t, u.env, args...)
	require.Equal(u.t, code, result.Code, "%q: %s", args, result)
	return result
}

var printedCommand = regexp.MustCompile("`([^`]*opbridge [^`]*)`")

// follow gives a shell the first command that a failure names, requires success, and returns the command.
func (u *user) follow(failure harness.Result) string {
	u.t.Helper()
	match := printedCommand.FindStringSubmatch(failure.Stderr)
	require.NotNil(u.t, match, failure)
	result := harness.Run(u.t, u.env, "sh", "-c", match[1])
	require.Zero(u.t, result.Code, "%s: %s", match[1], result)
	return match[1]
}

// installed names all that is in the cache, such as "scann 1.4.2".
func (u *user) installed() (names []string) {
	u.t.Helper()
	var inventory map[string][]struct{ Package, Version string }
	require.NoError(u.t, json.Unmarshal([]byte(u.exits(0, "list", "--json").Stdout), &inventory))
	for _, item := range append(inventory["runtimes"], inventory["packages"]...) {
		names = append(names, item.Package+" "+item.Version)
	}
	return names
}
