package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/install"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

func init() { subcommands = append(subcommands, installCommand) }

type installFlags struct {
	gpu, systemCUDA, keepDefault, quietChecks bool
	models                                    install.Models
}

func installCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install [PACKAGE[==VERSION]|WHEEL] [--for MODEL]...",
		Short: "Install TensorFlow, or the op libraries that a model needs, into the cache",
		Long: `Install into the user's cache, from a local wheel or one that pip downloads.

tensorflow (or tf-nightly) becomes a runtime that Go can link, and the default.
Of any other package only the op libraries are taken, from the release that fits
the TensorFlow already there, which is never changed. It exits 1 if none can load.

--for installs the packages that some models need. With tensorflow, it also chooses
the newest TensorFlow that they all link to; a GPU build is replaced only by another.
It ends by checking that the models can run, and exits 1 if not.`,
		Example: `  opbridge install tensorflow --for ./model
  opbridge install --for ./ranker --for ./retriever
  opbridge install tensorflow==2.19.1 --gpu
  opbridge install ./our_ops-1.0-cp311-cp311-linux_x86_64.whl`,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: slices.Concat([]string{"tensorflow", "tf-nightly"}, abi.KnownPackages()),
		RunE:      f.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.models.Paths, "for", nil, "install what `MODEL` needs; repeatable")
	flags.StringSliceVar(&f.models.Tags, "tags", nil, "with --for, take the graphs with these `TAGS` (default: serve, or the only graph)")
	flags.StringArrayVar(&f.models.Libraries, "library", nil, "with --for, check the models with the op library at `PATH` too; repeatable")
	flags.BoolVar(&f.gpu, "gpu", false, "install TensorFlow's CUDA build, with NVIDIA's libraries")
	flags.BoolVar(&f.systemCUDA, "system-cuda", false, "install the CUDA build without NVIDIA's libraries")
	flags.BoolVar(&f.keepDefault, "keep-default", false, "make this TensorFlow the default only if the machine has no other")
	flags.BoolVar(&f.quietChecks, install.QuietFlag, false, "")
	_ = flags.MarkHidden(install.QuietFlag)
	return cmd
}

// request reads the argument, if there is one, and checks that the flags go with it.
func (f *installFlags) request(args []string) (request install.Request, isRuntime bool, err error) {
	if len(args) > 0 {
		request, err = install.ParseRequest(args[0])
		if err != nil {
			return request, false, usagef("%w", err)
		}
		isRuntime, err = request.IsRuntime()
	}
	request.GPU, request.SystemCUDA = request.GPU || f.gpu || f.systemCUDA, f.systemCUDA
	switch forModels := len(f.models.Paths) > 0; {
	case err != nil:
	case len(args) == 0 && !forModels:
		err = usagef("name a package, a wheel, or a model with --for")
	case !isRuntime && (request.GPU || f.keepDefault):
		err = usagef("--gpu, --system-cuda and --keep-default apply only to TensorFlow itself")
	case !isRuntime && len(args) > 0 && forModels:
		err = usagef("--for chooses the packages itself: leave out %s", args[0])
	case !forModels && len(f.models.Tags)+len(f.models.Libraries) > 0:
		err = usagef("--tags and --library apply only with --for")
	}
	return request, isRuntime, err
}

func (f *installFlags) run(cmd *cobra.Command, args []string) error {
	request, isRuntime, err := f.request(args)
	if err != nil {
		return err
	}
	installer, err := install.New(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	switch forModels := len(f.models.Paths) > 0; {
	case forModels && isRuntime:
		result, err := installer.RuntimeFor(cmd.Context(), request, f.keepDefault, f.models)
		return f.printForModels(cmd, result, err)
	case forModels:
		result, err := installer.PackagesFor(cmd.Context(), f.models)
		return f.printForModels(cmd, result, err)
	case isRuntime:
		result, err := installer.Runtime(cmd.Context(), request, f.keepDefault)
		return printInstalled(cmd, result, err)
	}
	tf, err := capi.Open()
	if err != nil {
		return fmt.Errorf("op libraries are installed for one TensorFlow: %w", err)
	}
	result, err := installer.Package(cmd.Context(), request, tf)
	return printInstalled(cmd, result, err)
}

func printInstalled(cmd *cobra.Command, result install.Result, err error) error {
	if err != nil {
		return err
	}
	printNotes(cmd, result.Notes)
	return printResult(cmd, result, describeInstall(result))
}

func (f *installFlags) printForModels(cmd *cobra.Command, result *install.ModelsResult, err error) error {
	if result == nil {
		return err
	}
	if f.quietChecks {
		if len(result.Models) > 0 {
			err = nil
		}
		return errors.Join(err, printResult(cmd, result, ""))
	}
	installed, text := result.Packages, ""
	if result.Result != nil {
		installed = append([]install.Result{*result.Result}, installed...)
	}
	for _, one := range installed {
		printNotes(cmd, one.Notes)
		text += describeInstall(one)
	}
	for _, model := range result.Models {
		if model.OK {
			text += fmt.Sprintf("%s can run on TensorFlow %s.\n", model.Path, result.TensorFlow)
		}
	}
	return errors.Join(err, printResult(cmd, result, text))
}

func printNotes(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "opbridge: note:", printable(note))
	}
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
