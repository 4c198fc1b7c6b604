package main

import (
	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, loadCommand) }

// loadCommand is the child process of loadcheck.Model.
func loadCommand() *cobra.Command {
	var f loaderFlags
	cmd := &cobra.Command{
		Use:    loadcheck.Command + " MODEL",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts, err := f.options()
			if err != nil {
				return err
			}
			model, err := savedmodel.Open(args[0], f.tags...)
			if err != nil {
				return err
			}
			if err := model.Prepare(cmd.Context(), opts...); err != nil {
				return err
			}
			core, err := model.Core()
			if err == nil {
				_, err = core.Load(cmd.Context(), &tfpb.ConfigProto{}) // it is not closed, since the process ends next
			}
			return err
		},
	}
	f.addTo(cmd)
	return cmd
}
