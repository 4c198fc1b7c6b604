package loadcheck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/child"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// Command is the hidden command that loads a model, and exits 0 or says why it could not.
const Command = "load"

// Model prepares and loads a model again in a child process, which gets the loader's flags and the extra
// environment variables. If the child fails or crashes, the error wraps a warning that says how.
func Model(ctx context.Context, model *savedmodel.Model, flags, env []string) error {
	core, err := model.Core()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var complaint child.Excerpt
	cmd := exec.Command(self, slices.Concat([]string{Command}, flags, []string{"--", model.File})...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), &complaint
	err = child.Run(ctx, cmd, child.Alone)
	var ended *exec.ExitError
	if err != nil && !errors.As(err, &ended) {
		return fmt.Errorf("cannot load the model in a child process: %w", err)
	}
	// The child's result counts only if the model's files have not changed since this process read them.
	if changed := core.Files.CheckPath(); changed != nil || err == nil {
		return changed
	}
	problem := &abi.Warning{
		Code: abi.LoadFailed, Runtime: model.Report.Runtime.Version.String(),
		Remedy: "Mend that cause, or export the model again. Set TF_CPP_MIN_LOG_LEVEL=0 to see TensorFlow's own log.",
	}
	if _, cause, refused := strings.Cut("\n"+complaint.String(), "\nopbridge: "); refused {
		problem.Message = "the model passed the checks, but did not load: " + strings.Join(strings.Fields(cause), " ")
	} else {
		cause, _ := child.Explain(ended.ProcessState, complaint.String())
		problem.Message = "the model passed the checks, but as it loaded " + cause
	}
	problem.Message = escape.Line(problem.Message)
	return fmt.Errorf("%s cannot run here:\n%w", model.File, problem)
}
