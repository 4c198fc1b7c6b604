package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, inspectCommand) }

func inspectCommand() *cobra.Command {
	var f loaderFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL|LIBRARY",
		Short: "Say what a model needs or a library gives, and whether it can run here",
		Long: `Say what a model needs or a library gives, and whether it can run here.

It exits 1 if not, so it can gate a deployment. A model is a SavedModel or a frozen
GraphDef; a library is a file, a folder or an unpacked wheel. Libraries are tried and
loaded as a service would, and the verdicts are kept in the user's cache, so running
this while building an image spares the service the trials.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts, err := f.options()
			if err != nil {
				return err
			}
			if modelfile.IsLibrary(args[0]) {
				return inspectLibrary(cmd, args[0], opts)
			}
			return inspectModel(cmd, args[0], f.tags, opts)
		},
	}
	f.addTo(cmd)
	return cmd
}

func inspectModel(cmd *cobra.Command, path string, tags []string, opts []loader.Option) error {
	model, err := savedmodel.Open(path, tags...)
	if err != nil {
		return err
	}
	unfit := model.Prepare(cmd.Context(), opts...)
	printWarnings(cmd, model.Report, unfit)

	var text strings.Builder
	fmt.Fprintf(&text, "Model: %s\n", model.File)
	if model.SavedBy != "" {
		fmt.Fprintf(&text, "Saved by TensorFlow %s, with the tags %s\n", model.SavedBy, strings.Join(model.Tags, ","))
	}
	for _, key := range slices.Sorted(maps.Keys(model.Signatures)) {
		fmt.Fprintf(&text, "Signature %s:\n%s\n", key, model.Signatures[key])
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(model.Ops)) {
		if model.Report == nil {
			others = append(others, name)
		} else if op, custom := model.Report.Op(name); custom {
			fmt.Fprintf(&text, "Op %s ×%d: %s\n", name, model.Ops[name], strings.TrimSpace(string(op.Provider)+" "+op.Library))
		} else if slices.Contains(model.Report.Missing, name) {
			fmt.Fprintf(&text, "Op %s ×%d: missing\n", name, model.Ops[name])
		} else {
			others = append(others, name)
		}
	}
	if model.Report == nil {
		fmt.Fprintf(&text, "Ops: %s\n", strings.Join(others, " "))
	} else {
		fmt.Fprintf(&text, "Stock ops: %s\n%s", strings.Join(others, " "), conclusion(model.Report, unfit == nil))
	}
	result := struct {
		OK bool `json:"ok"`
		*savedmodel.Model
	}{unfit == nil, model}
	return errors.Join(unfit, printResult(cmd, result, text.String()))
}

func inspectLibrary(cmd *cobra.Command, path string, opts []loader.Option) error {
	// In this mode every refusal is an error, whatever the environment says.
	report, unfit := loader.Load(cmd.Context(), path, append(opts, loader.WithMode(loader.Native))...)
	if report == nil {
		return unfit
	}
	printWarnings(cmd, report, unfit)
	var text strings.Builder
	for _, lib := range report.Libraries {
		// After a refusal of Addons, ours has taken its place; that was not the question.
		if unfit != nil && filepath.Base(lib.Path) == cops.LibraryName {
			continue
		}
		fmt.Fprintf(&text, "Library: %s\n", lib.Path)
		if lib.Package != nil {
			fmt.Fprintf(&text, "  from %s\n", lib.Package)
		}
		fmt.Fprintf(&text, "  ops: %s\n", strings.Join(lib.Ops, " "))
	}
	result := map[string]any{"ok": unfit == nil, "report": report}
	return errors.Join(unfit, printResult(cmd, result, text.String()+conclusion(report, unfit == nil)))
}

func conclusion(report *loader.Report, ok bool) string {
	verb := map[bool]string{true: "can", false: "cannot"}[ok]
	return fmt.Sprintf("It %s run on TensorFlow %s (%s).\n", verb, report.Runtime.Version, report.Runtime.Path)
}
