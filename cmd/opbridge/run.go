package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/cmd/opbridge/internal/runner"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, runCommand) }

type runFlags struct {
	loaderFlags
	checks         checkFlags
	signature, out string
	inputs         []string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL --input KEY=FILE...",
		Short: "Call a SavedModel on inputs from files or the command line",
		Long: `Call one signature of a SavedModel, and print or save its outputs.

MODEL is the model's folder, its saved_model.pb, or a folder of numbered versions.
An input is a .npy or JSON file, - for stdin, or JSON itself, such as
[[1, 2], [3, 4]]. Floats and integers are brought to the width that the model
wants. An input of tf.Examples takes a JSON object for each, with the features
that inspect lists. Mode none registers nothing, which shows what stock
TensorFlow makes of the model.

NumPy drops the NUL bytes at the end of a string. If an output has any, --out
adds the strings' lengths to its file, which --input and --expect then obey.
In Python, a second numpy.load on the open file returns them.`,
		Example: `  opbridge run model --input x=x.npy --out results
  opbridge run model --input 'text=["hi"]'
  opbridge run model --input 'examples=[{"age": 31, "tags": ["a", "b"]}]'
  echo '[[0.5, 1, 2]]' | opbridge run model --input x=-`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addTo(cmd, "none")
	f.checks.addTo(cmd)
	cmd.Flags().StringVar(&f.signature, "signature", "", "call the signature `KEY` (default: serving_default, or the only one)")
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "feed an input, as `KEY=FILE` or KEY=JSON; repeatable")
	cmd.Flags().StringVar(&f.out, "out", "", "write `DIR`/KEY.npy for each output, or KEY.json if it is ragged or sparse (default: print them)")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) error {
	opts, err := f.options()
	if err != nil {
		return err
	}
	if err := f.checks.check(f.mode); err != nil {
		return err
	}
	if f.checks.optimize {
		opts = append(opts, savedmodel.WithOptimization())
	}
	sources := map[string]string{}
	for _, input := range f.inputs {
		key, source := runner.SplitInput(input)
		if _, twice := sources[key]; twice || source == "" {
			return usagef("--input %s: give each input once, as KEY=FILE", input)
		}
		sources[key] = source
	}
	saved, err := savedmodel.Open(path, f.tags...)
	if err != nil {
		return err
	}
	call, err := runner.NewCall(saved, f.signature, sources, cmd.InOrStdin())
	if err != nil {
		return err
	}
	model, err := f.load(cmd, saved, opts)
	if err != nil {
		return err
	}
	// The model is never closed: the process ends next, and closing would make an interrupt wait for a running kernel.
	outputs, err := model.Call(cmd.Context(), call.Signature, call.Inputs)
	var found findings
	if err == nil && f.checks.repeat > 0 {
		found.timing, err = call.Measure(cmd.Context(), model, f.checks.repeat)
	}
	if err != nil {
		return cmp.Or(context.Cause(cmd.Context()), err)
	}
	found.differences, err = f.checks.compare(outputs)
	if err != nil {
		return err
	}
	return f.print(cmd, outputs, saved.Report, found)
}

// load calls Prepare itself, so that the warnings are printed before TensorFlow loads the model. The command's
// calls have no deadline, so the model does not need the rewrite that lets loops be stopped.
func (f *runFlags) load(cmd *cobra.Command, saved *savedmodel.Model, opts []loader.Option) (*inference.Model, error) {
	if f.mode != "none" && len(saved.Signatures) > 0 { // else loading says why there is nothing to call
		err := saved.Prepare(cmd.Context(), opts...)
		printWarnings(cmd, saved.Report, err)
		if err != nil {
			return nil, err
		}
		if f.checks.optimize {
			fmt.Fprint(cmd.ErrOrStderr(), printable(describeFusion(saved.Report.Fusion)))
		}
	}
	return interruptible(cmd.Context(), func() (*inference.Model, error) {
		return inference.LoadModel(cmd.Context(), saved, &inference.Options{SkipPrepare: true, SkipWarmUp: true})
	})
}

// output is one result of a run: its values, or the file that has them.
type output struct {
	Type   string          `json:"type"`
	Shape  []int64         `json:"shape"`
	Values json.RawMessage `json:"values,omitempty"`
	File   string          `json:"file,omitempty"`
}

// lengthsNote says if an output's file has more than numpy.load returns at first.
func lengthsNote(t inference.Tensor, file string) string {
	texts, _ := inference.Values[string](t) // other types have none
	if strings.HasSuffix(file, ".npy") && tensorfile.NeedsLengths(texts) {
		return ", followed by their lengths, since some end in NUL bytes"
	}
	return ""
}

func (f *runFlags) print(cmd *cobra.Command, tensors map[string]inference.Tensor, report *loader.Report, found findings) error {
	var files map[string]string
	if f.out != "" {
		var err error
		files, err = runner.Save(f.out, tensors)
		if err != nil {
			return escape.Errorf("cannot write the outputs: %w", err)
		}
	}
	var text strings.Builder
	outputs := map[string]output{}
	for _, key := range slices.Sorted(maps.Keys(tensors)) {
		t := tensors[key]
		out := output{Type: t.Type(), Shape: t.Shape(), File: files[key]}
		if f.out != "" {
			escape.Fprintf(&text, "%s: %s in %s%s\n", key, t, out.File, lengthsNote(t, out.File))
		} else if !found.isEmpty() {
			escape.Fprintf(&text, "%s: %s\n", key, t)
		} else {
			values, err := t.MarshalJSON()
			if errors.Is(err, tensorfile.ErrEmptyLists) {
				values = []byte("[]") // the shape says the rest
			} else if err != nil {
				return fmt.Errorf("output %q: %w; use --out", key, err)
			}
			out.Values = values
			escape.Fprintf(&text, "%s: %s\n%s\n", key, t, values)
		}
		outputs[key] = out
	}
	result := map[string]any{"outputs": outputs, "report": report}
	found.addTo(result, &text)
	return printResult(cmd, result, text.String())
}
