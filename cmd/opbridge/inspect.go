package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/loadcheck"
	"github.com/opbridge-go/opbridge/cops"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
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
this while building an image spares the service the trials. Last, a model is really
loaded, in a child process.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts, err := f.options()
			if err != nil {
				return err
			}
			if modelfile.IsLibrary(args[0]) {
				return inspectLibrary(cmd, args[0], opts)
			}
			return inspectModel(cmd, args[0], &f, opts)
		},
	}
	f.addTo(cmd)
	return cmd
}

func inspectModel(cmd *cobra.Command, path string, f *loaderFlags, opts []loader.Option) error {
	model, err := savedmodel.Open(path, f.tags...)
	if err != nil {
		return err
	}
	defer model.Close()
	unfit := model.Prepare(cmd.Context(), opts...)
	if unfit == nil {
		unfit = tryModel(cmd.Context(), model, f)
	}
	printWarnings(cmd, model.Report, unfit)

	var text strings.Builder
	escape.Fprintf(&text, "Model: %s\n", model.File)
	if model.SavedBy != "" {
		escape.Fprintf(&text, "Saved by TensorFlow %s, with the tags %s\n", model.SavedBy, strings.Join(model.Tags, ","))
	}
	for _, key := range slices.Sorted(maps.Keys(model.Signatures)) {
		escape.Fprintf(&text, "Signature %s:\n%s\n", key, model.Signatures[key])
		if method := model.Signatures[key].MethodName; method != "" {
			escape.Fprintf(&text, "  method %s\n", method)
		}
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(model.Ops)) {
		if provider := providerOf(model, name); provider != "" {
			escape.Fprintf(&text, "Op %s ×%d: %s\n", name, model.Ops[name], provider)
		} else {
			others = append(others, name)
		}
	}
	if model.Report == nil {
		escape.Fprintf(&text, "Ops: %s\n", strings.Join(others, " "))
	} else {
		escape.Fprintf(&text, "Stock ops: %s\n", strings.Join(others, " "))
		text.WriteString(describeRewrites(model.Report.Rewrites))
		if model.Dir != model.SourceDir {
			escape.Fprintf(&text, "The rewritten copy is in %s\n", model.Dir)
		}
		text.WriteString(conclusion(model.Report, unfit == nil))
	}
	result := struct {
		OK bool `json:"ok"`
		*savedmodel.Model
	}{unfit == nil, model}
	return errors.Join(unfit, printResult(cmd, result, text.String()))
}

// tryModel returns why a prepared model does not load or has nothing to call, and adds that to its problems.
func tryModel(ctx context.Context, model *savedmodel.Model, f *loaderFlags) error {
	core, err := model.Core()
	if err == nil && !core.Survey.Frozen {
		err = core.CheckCallable()
	}
	if err == nil {
		err = loadcheck.Model(ctx, model, f.args(), nil)
	}
	if problem := (*loader.Warning)(nil); errors.As(err, &problem) {
		model.Problems = append(model.Problems, *problem)
	}
	return err
}

// providerOf says what becomes of a custom op. For a stock op it returns "".
func providerOf(model *savedmodel.Model, name string) string {
	report := model.Report
	if report == nil {
		return ""
	}
	switch op, registered := report.Op(name); {
	case registered:
		return strings.TrimSpace(string(op.Provider) + " " + op.Library)
	case slices.Contains(report.Missing, name):
		return "missing"
	case slices.Contains(report.Unused, name):
		return "missing, but never reached"
	case slices.ContainsFunc(report.Rewrites, func(r loader.Rewrite) bool { return slices.Contains(r.Ops, name) }):
		return "rewritten"
	}
	return ""
}

func describeRewrites(rewrites []loader.Rewrite) (text string) {
	for _, rewrite := range rewrites {
		text += escape.Sprintf("Rewrite: %s\n  because %s\n", rewrite.Change, rewrite.Reason)
	}
	return text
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
		// When an Addons library is refused, our own is loaded in its place. The user did not ask about ours, so it is not listed.
		if unfit != nil && filepath.Base(lib.Path) == cops.LibraryName {
			continue
		}
		escape.Fprintf(&text, "Library: %s\n", lib.Path)
		if lib.Package != nil {
			escape.Fprintf(&text, "  from %s\n", lib.Package)
		}
		escape.Fprintf(&text, "  ops: %s\n", strings.Join(lib.Ops, " "))
	}
	result := map[string]any{"ok": unfit == nil, "report": report}
	return errors.Join(unfit, printResult(cmd, result, text.String()+conclusion(report, unfit == nil)))
}

func conclusion(report *loader.Report, ok bool) string {
	verb := map[bool]string{true: "can", false: "cannot"}[ok]
	return fmt.Sprintf("It %s run on TensorFlow %s (%s).\n", verb, report.Runtime.Version, report.Runtime.Path)
}
