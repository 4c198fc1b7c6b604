package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/install"
)

func init() { subcommands = append(subcommands, installCommand) }

func installCommand() *cobra.Command {
	var gpu, systemCUDA, keepDefault bool
	cmd := &cobra.Command{
		Use:   "install PACKAGE[==VERSION]|WHEEL",
		Short: "Install TensorFlow, or a package's op libraries, into the cache",
		Long: `Install into the user's cache, from a local wheel or one that pip downloads.

tensorflow (or tf-nightly) becomes a runtime that Go can link, and the default.
Of any other package only the op libraries are taken, from the release that fits
the TensorFlow already there, which is never changed.`,
		Example: `  opbridge install tensorflow==2.19.1 --gpu
  opbridge install tensorflow-text
  opbridge install ./our_ops-1.0-cp311-cp311-linux_x86_64.whl`,
		Args: cobra.ExactArgs(1),
		ValidArgs: []string{
			"tensorflow", "tf-nightly", "tensorflow-text", "tensorflow-addons", "tensorflow-decision-forests",
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := install.ParseRequest(args[0])
			if err != nil {
				return usagef("%w", err)
			}
			request.GPU, request.SystemCUDA = request.GPU || gpu || systemCUDA, systemCUDA
			result, err := runInstall(cmd, request, keepDefault)
			if err != nil {
				return err
			}
			for _, note := range result.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "opbridge: note:", printable(note))
			}
			return printResult(cmd, result, describeInstall(result))
		},
	}
	cmd.Flags().BoolVar(&gpu, "gpu", false, "install TensorFlow's CUDA build, with NVIDIA's libraries")
	cmd.Flags().BoolVar(&systemCUDA, "system-cuda", false, "install the CUDA build without NVIDIA's libraries")
	cmd.Flags().BoolVar(&keepDefault, "keep-default", false,
		"make this TensorFlow the default only if the machine has no other")
	return cmd
}

func runInstall(cmd *cobra.Command, request install.Request, keepDefault bool) (install.Result, error) {
	installer, err := install.New(cmd.ErrOrStderr())
	if err != nil {
		return install.Result{}, err
	}
	isRuntime, err := request.IsRuntime()
	if err != nil {
		return install.Result{}, err
	}
	if isRuntime {
		return installer.Runtime(cmd.Context(), request, keepDefault)
	}
	if request.GPU || keepDefault {
		return install.Result{}, usagef("--gpu, --system-cuda and --keep-default apply only to TensorFlow itself")
	}
	tf, err := capi.Open()
	if err != nil {
		return install.Result{}, fmt.Errorf("op libraries are installed for one TensorFlow: %w", err)
	}
	return installer.Package(cmd.Context(), request, tf)
}

func describeInstall(result install.Result) string {
	text := fmt.Sprintf("%s %s is installed in %s\n", result.Package, result.Version, result.Dir)
	for _, library := range result.Libraries {
		text += "  " + library + "\n"
	}
	if result.Default {
		text += "It is the cache's default. To link Go programs to it: eval \"$(opbridge env)\"\n"
	}
	return text
}
