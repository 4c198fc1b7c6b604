package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, convertCommand) }

func convertCommand() *cobra.Command {
	var overwrite, keepOthers bool
	cmd := &cobra.Command{
		Use:   "convert MODEL OUT",
		Short: "Write a copy of a SavedModel that needs no custom op",
		Long: `Write a copy of a SavedModel in which the Addons ops are replaced by stock ops.

The copy needs no library and no opbridge: it loads in Python and TensorFlow Serving,
and on a GPU. MODEL is not touched, and OUT appears whole or not at all.`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var opts []savedmodel.ConvertOption
			if overwrite {
				opts = append(opts, savedmodel.Overwrite())
			}
			if keepOthers {
				opts = append(opts, savedmodel.KeepOtherOps())
			}
			done, err := savedmodel.Convert(cmd.Context(), args[0], args[1], opts...)
			if err != nil {
				return err
			}
			if done.DroppedJIT {
				fmt.Fprintln(cmd.ErrOrStderr(), "opbridge: warning: jit_compile was taken off the functions that this TensorFlow cannot compile\n"+
					"  A later TensorFlow may compile more, and one before 2.13 may have no XLA at all.")
			}
			var text strings.Builder
			for _, op := range slices.Sorted(maps.Keys(done.Replaced)) {
				escape.Fprintf(&text, "Replaced %s ×%d\n", op, done.Replaced[op])
			}
			for _, op := range slices.Sorted(maps.Keys(done.Kept)) {
				escape.Fprintf(&text, "Kept %s ×%d\n", op, done.Kept[op])
			}
			if len(done.Replaced) == 0 {
				text.WriteString("There was no op to replace\n")
			}
			return printResult(cmd, done, text.String()+describeRewrites(done.Rewrites)+"Wrote "+done.Dir+"\n")
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a SavedModel at OUT")
	cmd.Flags().BoolVar(&keepOthers, "keep-other-ops", false, "leave custom ops that have no composition, in place of refusing")
	return cmd
}
