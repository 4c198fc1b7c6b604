package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, optimizeCommand) }

func optimizeCommand() *cobra.Command {
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "optimize MODEL OUT",
		Short: "Write a copy of a SavedModel that runs faster on a CPU",
		Long: `Write a copy of a SavedModel in which the weights are constants, and each dense,
convolutional, recurrent or attention layer is one op of opbridge's library.

The copy gives the same results, to rounding. It needs opbridge to run, and
"opbridge convert" turns it back. MODEL is not touched, and OUT appears whole or not at all.`,
		Example: `  opbridge run model --input x=x.npy --repeat 100 --out before
  opbridge optimize model fast
  opbridge run fast --input x=x.npy --repeat 100 --expect before`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var opts []savedmodel.ConvertOption
			if overwrite {
				opts = append(opts, savedmodel.Overwrite())
			}
			done, err := savedmodel.Optimize(cmd.Context(), args[0], args[1], opts...)
			if err != nil {
				return err
			}
			return printResult(cmd, done, describeFusion(&done.Fusion)+describeRewrites(done.Rewrites)+"Wrote "+done.Dir+"\n")
		},
	}
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "replace a SavedModel at OUT")
	return cmd
}

func describeFusion(fusion *loader.Fusion) string {
	if fusion.Skipped != "" {
		return escape.Sprintf("Fused nothing: %s\n", fusion.Skipped)
	}
	var text strings.Builder
	for _, op := range slices.Sorted(maps.Keys(fusion.Fused)) {
		escape.Fprintf(&text, "Fused %s ×%d\n", op, fusion.Fused[op])
	}
	if len(fusion.Fused) == 0 {
		text.WriteString("There was nothing to fuse\n")
	}
	for _, left := range fusion.Unfused {
		escape.Fprintf(&text, "Left %s ×%d, as at %s: %s\n", left.Kind, left.Count, left.Node, left.Reason)
	}
	return text.String()
}
