package main

import (
	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cops"
)

func init() { subcommands = append(subcommands, buildCommand) }

func buildCommand() *cobra.Command {
	var outDir string
	cmd := &cobra.Command{
		Use:   "build",
		Short: "Compile the native kernel library",
		Long: `Compile the native kernel library, and print its path.

It needs a C++17 compiler ($CXX, or else c++, g++ or clang++) and no TensorFlow.
The result runs on every supported TensorFlow, and on any CPU of this architecture.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := cops.Build(cmd.Context(), outDir)
			if err != nil {
				return err
			}
			result := map[string]string{"path": path, "source_hash": cops.SourceHash()}
			return printResult(cmd, result, path+"\n")
		},
	}
	cmd.Flags().StringVar(&outDir, "out", "", "build into `DIR` (default: the user cache)")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}
