package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
)

func TestARefusalSaysWhetherOurOpsServe(t *testing.T) {
	const text, addons = "tensorflow-text", "tensorflow-addons"
	for name, test := range map[string]struct {
		pkg         string
		code        abi.Code
		given       bool
		policy      Policy
		model, want string
	}{
		"installed": {text, abi.VersionMismatch, false, auto, chain("TFText>Fold"),
			oursServe + " Unless another model needs it, run `opbridge uninstall tensorflow-text`."},
		"given":               {text, abi.MissingSymbols, true, auto, chain("TFText>Open"), "Leave it out: " + oursServe},
		"Addons":              {addons, abi.VersionMismatch, true, auto, chain("Addons>Mish"), "Leave it out: " + oursServe},
		"it can be mended":    {text, abi.TrialFailed, true, auto, chain("TFText>Fold"), oursServe + " To use the library instead: Its own remedy."},
		"the mode forbids it": {text, abi.VersionMismatch, true, nativeOnly, chain("TFText>Fold"), "Its own remedy."},
		"the model has none":  {text, abi.VersionMismatch, true, auto, chain("Neg"), "Its own remedy."},
		"installed, and we lack an op": {text, abi.VersionMismatch, false, auto, chain("TFText>Fold", "TFText>NextYear"),
			"Run `opbridge install --for MODEL`."},
		"given, and we lack an op": {text, abi.VersionMismatch, true, auto, chain("TFText>Fold", "TFText>NextYear"),
			"Leave it out. Run `opbridge install --for MODEL`."},
	} {
		t.Run(name, func(t *testing.T) {
			s, lib := newSetting(t), refusedLibrary(test.pkg)
			s.policy, lib.Refusal.Code = test.policy, test.code
			s.has("MatMul", "CPU", "GPU") // the CUDA build, which every release of tensorflow-text links to
			if test.given {
				s.Given = []*Library{lib}
			} else {
				lib.Package = &abi.Package{Name: test.pkg, Version: abi.Version{Major: 2, Minor: 15}}
				s.installed = []*Library{lib}
			}
			require.Equal(t, test.want, s.make(Request{Required: true, Model: s.model(test.model)}).Warnings[0].Remedy)
		})
	}
}
