package main

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/loader"
)

// loaderFlags are the flags of the commands that load op libraries.
type loaderFlags struct {
	mode      string
	modes     []string
	libraries []string
	force     bool
	tags      []string
}

func (f *loaderFlags) addTo(cmd *cobra.Command, moreModes ...string) {
	f.modes = append([]string{"auto", "native", "fallback"}, moreModes...)
	flags := cmd.Flags()
	flags.StringVar(&f.mode, "mode", "", "provide ops in `MODE`: "+strings.Join(f.modes, ", ")+" (default: $OPBRIDGE_MODE, else auto)")
	flags.StringArrayVar(&f.libraries, "library", nil, "also use the op library, folder or unpacked wheel at `PATH`; repeatable")
	flags.BoolVar(&f.force, "force", false, "load libraries that the compatibility matrix refuses")
	flags.StringSliceVar(&f.tags, "tags", nil, "take the graph with these `TAGS` (default: serve, or the only graph)")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(f.modes, cobra.ShellCompDirectiveNoFileComp))
}

func (f *loaderFlags) options() ([]loader.Option, error) {
	if f.mode != "" && !slices.Contains(f.modes, f.mode) {
		return nil, usagef("--mode is %q: use one of %s", f.mode, strings.Join(f.modes, ", "))
	}
	// The command prints the report's warnings itself.
	opts := []loader.Option{
		loader.WithMode(loader.Mode(f.mode)), loader.WithLibraries(f.libraries...),
		loader.WithLogger(slog.New(slog.DiscardHandler)),
	}
	if f.force {
		opts = append(opts, loader.WithForce())
	}
	return opts, nil
}

// args spells the flags again, for a child process.
func (f *loaderFlags) args() []string {
	args := []string{"--mode=" + f.mode, fmt.Sprint("--force=", f.force)}
	for _, library := range f.libraries {
		args = append(args, "--library="+library)
	}
	if len(f.tags) > 0 {
		args = append(args, "--tags="+strings.Join(f.tags, ","))
	}
	return args
}

// printWarnings writes a report's warnings to stderr, except those that err is about to repeat.
func printWarnings(cmd *cobra.Command, report *loader.Report, err error) {
	if report == nil {
		return
	}
	for _, warning := range report.Warnings {
		if err == nil || !strings.Contains(err.Error(), warning.Error()) {
			fmt.Fprintln(cmd.ErrOrStderr(), "opbridge: warning:", printable(warning.Error()))
		}
	}
}
