package text

import (
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/text/normalize"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

func init() {
	define(builder.Def{
		Name:    "CaseFoldUTF8",
		Inputs:  []string{"input: string"},
		Outputs: []string{"output: string"},
		Shapes:  []string{"input"},
		Kernel:  withoutAttrs(normalizer(normalize.CaseFold)),
	})
	define(builder.Def{
		Name:    "NormalizeUTF8",
		Inputs:  []string{"input: string"},
		Outputs: []string{"output: string"},
		Attrs:   []string{"normalization_form: string"},
		Shapes:  []string{"input"},
		Kernel:  withForm(normalizer),
	})
}

// withForm makes the kernel of an op that has the attribute normalization_form.
func withForm(kernel func(*normalize.Form) catalog.KernelFunc) func(catalog.Attrs) (catalog.KernelFunc, error) {
	return func(attrs catalog.Attrs) (catalog.KernelFunc, error) {
		form, err := normalize.Named(string(attrs["normalization_form"].GetS()))
		return kernel(form), err
	}
}

func normalizer(form *normalize.Form) catalog.KernelFunc {
	return func(in []tensor.Tensor) ([]tensor.Tensor, error) {
		out, err := mapTextsInParts(in[0], func() textWriter {
			return func(dst []byte, text string) ([]byte, error) { return form.Append(dst, text, nil) }
		})
		return []tensor.Tensor{out}, err
	}
}

// IsNormalForm reports whether NormalizeUTF8 takes a name for its normalization_form.
func IsNormalForm(name string) bool {
	_, err := normalize.Named(name)
	return err == nil
}
