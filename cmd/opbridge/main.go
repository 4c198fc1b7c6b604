// Command opbridge runs, inspects and converts TensorFlow models that contain
// custom ops, and sets up what they need. It starts without TensorFlow installed.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// The command's exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	// TensorFlow's errors reach us as statuses; its log would only repeat them, amid notes on the CPU.
	if os.Getenv(capi.LogLevelVariable) == "" {
		_ = os.Setenv(capi.LogLevelVariable, "3")
	}
	os.Exit(execute(untilSignal(), os.Args[1:], os.Stdout, os.Stderr))
}

// usageError is a mistake in the command line that only a command itself can see.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// Cobra calls this hook once it has accepted the arguments and flags.
	accepted := false
	root.PersistentPreRun = func(*cobra.Command, []string) { accepted = true }

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "opbridge:", printable(err.Error()))
	if !accepted || errors.As(err, &usageError{}) {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// interruptible returns early if the context ends, leaving work to end with the process.
func interruptible[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
