package main

import "github.com/spf13/cobra"

// subcommands holds a constructor from each file that defines a command.
var subcommands []func() *cobra.Command

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "opbridge",
		Short:         "Run TensorFlow models that contain custom ops",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Bool("json", false, "print the result as JSON")
	for _, subcommand := range subcommands {
		root.AddCommand(subcommand())
	}
	return root
}
