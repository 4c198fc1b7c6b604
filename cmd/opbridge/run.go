package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/opbridge-go/opbridge/internal/runner"
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tensorfile"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func init() { subcommands = append(subcommands, runCommand) }

type runFlags struct {
	loaderFlags
	signature, out string
	inputs         []string
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL --input KEY=FILE...",
		Short: "Call a SavedModel on inputs from files",
		Long: `Call one signature of a SavedModel, and print or save its outputs.

MODEL is the model's folder, its saved_model.pb, or a folder of numbered versions.
An input is a .npy file, or JSON such as [[1, 2], [3, 4]]; - is stdin. Floats and
integers are brought to the width that the model wants. Mode none registers
nothing, which shows what stock TensorFlow makes of the model.`,
		Example: `  opbridge run model --input x=x.npy --out results
  echo '[[0.5, 1, 2]]' | opbridge run model --input x=-`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addTo(cmd, "none")
	cmd.Flags().StringVar(&f.signature, "signature", "", "call the signature `KEY` (default: serving_default, or the only one)")
	cmd.Flags().StringArrayVar(&f.inputs, "input", nil, "feed an input, as `KEY=FILE`; repeatable")
	cmd.Flags().StringVar(&f.out, "out", "", "write `DIR`/KEY.npy for each output (default: print them)")
	_ = cmd.MarkFlagDirname("out")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) error {
	opts, err := f.options()
	if err != nil {
		return err
	}
	files := map[string]string{}
	for _, input := range f.inputs {
		key, file, named := strings.Cut(input, "=")
		if !named {
			key, file = "", input
		}
		if _, twice := files[key]; twice || file == "" {
			return usagef("--input %s: give each input once, as KEY=FILE", input)
		}
		files[key] = file
	}
	model, err := savedmodel.Open(path, f.tags...)
	if err != nil {
		return err
	}
	call, err := runner.NewCall(model, f.signature, files, cmd.InOrStdin())
	if err != nil {
		return err
	}
	if f.mode != "none" {
		err := model.Prepare(cmd.Context(), opts...)
		if printWarnings(cmd, model.Report, err); err != nil {
			return err
		}
	}
	outputs, err := interruptible(cmd.Context(), call.Run)
	if err != nil {
		return err
	}
	return f.print(cmd, outputs, model.Report)
}

// output is one result of a run: its values, or the file that has them.
type output struct {
	Type   string  `json:"type"`
	Shape  []int64 `json:"shape"`
	Values any     `json:"values,omitempty"`
	File   string  `json:"file,omitempty"`
}

func (f *runFlags) print(cmd *cobra.Command, tensors map[string]tensor.Tensor, report *loader.Report) error {
	var files map[string]string
	if f.out != "" {
		var err error
		if files, err = runner.Save(f.out, tensors); err != nil {
			return fmt.Errorf("cannot write the outputs: %w", err)
		}
	}
	var text strings.Builder
	outputs := map[string]output{}
	for _, key := range slices.Sorted(maps.Keys(tensors)) {
		t := tensors[key]
		out := output{Type: tensor.TypeName(t.Type), Shape: t.Shape, File: files[key]}
		fmt.Fprintf(&text, "%s: %s", key, savedmodel.Tensor{Type: out.Type, Shape: out.Shape})
		if f.out != "" {
			fmt.Fprintf(&text, " in %s\n", out.File)
		} else {
			out.Values = tensorfile.Nested(t)
			text.WriteString("\n")
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(out.Values); err != nil {
				return err
			}
		}
		outputs[key] = out
	}
	return printResult(cmd, map[string]any{"outputs": outputs, "report": report}, text.String())
}
