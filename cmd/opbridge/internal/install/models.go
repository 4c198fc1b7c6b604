package install

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/sys/child"
	"github.com/opbridge-go/opbridge/internal/sys/shell"
)

// Models names the models to install for, and how their service prepares them.
type Models struct {
	Paths, Tags, Libraries []string
}

// ModelCheck says whether a model can run.
type ModelCheck struct {
	Path string `json:"path"`
	OK   bool   `json:"ok"`
	// Error says why not.
	Error string `json:"error,omitempty"`

	missing []string
}

func (m Models) sharedFlags() (flags []string) {
	if len(m.Tags) > 0 {
		flags = append(flags, "--tags", strings.Join(m.Tags, ","))
	}
	for _, library := range m.Libraries {
		flags = append(flags, "--library", library)
	}
	return flags
}

func (m Models) flags() (flags []string) {
	for _, path := range m.Paths {
		flags = append(flags, "--for", path)
	}
	return append(flags, m.sharedFlags()...)
}

// command spells `opbridge install`, with some arguments, for these models.
func (m Models) command(args ...string) string {
	text := "opbridge install"
	for _, arg := range append(args, m.flags()...) {
		text += " " + shell.Word(arg)
	}
	return text
}

// survey returns what each of the models needs. It needs no TensorFlow.
func (m Models) survey(ctx context.Context) (all surveys, err error) {
	for _, path := range m.Paths {
		source, err := prepare.Open(ctx, path, m.Tags)
		if err != nil {
			return nil, err
		}
		all = append(all, survey{path, source.Survey})
	}
	return all, nil
}

// check prepares and loads each model in a process of its own, since a process keeps the libraries that it has loaded.
func (m Models) check(ctx context.Context) (checks []ModelCheck, err error) {
	for _, path := range m.Paths {
		var printed struct {
			OK     bool
			Report struct{ Missing []string }
		}
		var complaint strings.Builder
		args := slices.Concat([]string{"inspect", "--mode=auto"}, m.sharedFlags(), []string{"--", path})
		if err := runSelf(ctx, nil, &complaint, &printed, args...); err != nil {
			return nil, fmt.Errorf("checking %s: %w\n%s", path, err, &complaint)
		}
		check := ModelCheck{Path: path, OK: printed.OK, missing: printed.Report.Missing}
		if !check.OK {
			check.Error = strings.TrimPrefix(strings.TrimSpace(complaint.String()), "opbridge: ")
		}
		checks = append(checks, check)
	}
	return checks, nil
}

// runSelf runs this command with more settings, and decodes the result that it prints, whatever its exit code.
func runSelf(ctx context.Context, env []string, stderr io.Writer, result any, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var stdout bytes.Buffer
	cmd := exec.Command(self, append([]string{"--json"}, args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Environ(), env...), &stdout, stderr
	err = child.Run(ctx, cmd, child.Alone)
	if ctx.Err() != nil || err != nil && stdout.Len() == 0 {
		return err
	}
	return json.Unmarshal(stdout.Bytes(), result)
}

// failures joins the reasons why models cannot run.
func failures(checks []ModelCheck) (err error) {
	for _, check := range checks {
		if !check.OK {
			err = errors.Join(err, errors.New(check.Error))
		}
	}
	return err
}
