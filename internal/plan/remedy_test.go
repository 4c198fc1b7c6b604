package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

const (
	scannOp   = "Scann>ScannSearch"
	ioOp      = "IO>AudioResample"
	forestsOp = "SimpleMLInferenceOpWithHandle"
)

func TestAModelPaysOnlyForThePackagesThatItMayNeed(t *testing.T) {
	for model, want := range map[string]struct {
		surveyed []string
		summary  string
	}{
		chain("Neg"):         {nil, ""},
		chain("Addons>Mish"): {[]string{"a-fork"}, "load ours.so"},
		chain("Neg") + "func unused(a); n = Unknown(a); end": {nil, ""},
		chain("TeamOp"):  {[]string{"team"}, "load team.so"},
		chain(scannOp):   {[]string{"scann"}, "warn version_mismatch; refuse missing_op; refuse version_mismatch"},
		chain(forestsOp): {nil, "refuse missing_op"},
		// An op whose name is in no file causes a survey only of the packages that the matrix does not list.
		chain("Unknown"): {[]string{"a-fork", "theirs", "team"}, "refuse missing_op"},
	} {
		s := newSetting(t)
		team := s.library("team.so", s.unary("TeamOp"))
		team.Origin = "team"
		s.installed = []*Library{
			refusedLibrary("tensorflow-text"), refusedLibrary("scann"), refusedLibrary("tensorflow-io"),
			refusedLibrary("a-fork", "Addons>Mish"), refusedLibrary("theirs", "TheirOp"), team,
		}
		require.Equal(t, want.summary, summary(s.make(Request{Required: true, Model: s.model(model)})), model)
		require.Equal(t, want.surveyed, s.surveyed, model)
	}
}

func TestRemedies(t *testing.T) {
	const (
		packages = "Run `opbridge install --for 'my model'`."
		runtime  = "Run `opbridge install tensorflow --for 'my model'`, which installs "
	)
	installed := func(version string, code abi.Code) func(*setting) {
		return func(s *setting) {
			lib := refusedLibrary("scann")
			lib.Package, lib.Refusal.Code = &abi.Package{Name: "scann"}, code
			require.NoError(t, lib.Package.Version.UnmarshalText([]byte(version)))
			if code == "" {
				lib.Refusal, lib.Files = nil, []File{}
			}
			s.installed = []*Library{lib}
		}
	}
	on := func(version string) func(*setting) { return func(s *setting) { s.Version = version } }
	const scannsRuntime = runtime + "Google's TensorFlow 2.20.0 with scann==1.4.2."
	for name, test := range map[string]struct {
		arrange     func(*setting)
		model, want string
	}{
		"a release fits":   {nil, chain(scannOp), packages},
		"none does":        {on("2.22.0"), chain(scannOp), scannsRuntime},
		"on a nightly":     {on("2.19.0-dev20250101"), chain(scannOp), scannsRuntime},
		"on conda's build": {func(s *setting) { s.setup.Condas = true }, chain(scannOp), scannsRuntime},
		"on a CPU build that it does not link to": {on("2.16.2"), chain("TFRA>DynamicPartition"), map[bool]string{
			true: runtime + "Google's TensorFlow 2.16.2 (its CUDA build) with tensorflow-recommenders-addons==0.8.1.", false: packages,
		}[abi.BuildsWith("TFRA>DynamicPartition", abi.Version{})[0].CUDA]},
		"a successor":              {on("2.22.0"), chain(forestsOp), runtime + "Google's TensorFlow 2.21.0 with ydf-tf==2.21.0.post1."},
		"one of two does not fit":  {nil, chain(scannOp, ioOp), runtime + "Google's TensorFlow 2.16.1 with tensorflow-io==0.37.1, scann==1.3.2."},
		"another release is there": {installed("1.4.2", abi.VersionMismatch), chain(scannOp), packages},
		"the right one is damaged": {installed("1.4.0", abi.InvalidLibrary), chain(scannOp), packages},
		"it does not link":         {installed("1.4.0", abi.MissingSymbols), chain(scannOp), scannsRuntime},
		"it needs a library":       {installed("1.4.0", abi.MissingDependency), chain(scannOp), "Its own remedy."},
		"it lacks the op":          {installed("1.4.0", ""), chain(scannOp), "Find the release or fork that saved the model, and " + giveLibrary + "."},
		"it is there, in mode fallback": {func(s *setting) { installed("1.4.0", "")(s); s.policy = goOnly }, chain(scannOp),
			"The mode is fallback, which opens no library: use auto."},
		"a given library was refused": {func(s *setting) { s.Given = []*Library{refusedLibrary("team")} }, chain("TeamOp"), "Its own remedy."},
		"a given library serves too": {func(s *setting) { s.Given = []*Library{s.library("a.so", s.unary("TeamOp"))} }, chain("TeamOp", scannOp),
			"Run `opbridge install --for 'my model' --library a.so`."},
		"the command would find another TensorFlow": {func(s *setting) { s.setup.Select = "/tf" }, chain(scannOp),
			"Run `OPBRIDGE_TF=/tf opbridge install --for 'my model'`."},
		"a new one would be shadowed": {func(s *setting) { s.Version, s.setup.Unshadow = "2.22.0", "unset OPBRIDGE_TF" }, chain(scannOp),
			"First unset OPBRIDGE_TF, then r" + scannsRuntime[1:]},
		"a newer stock op": {nil, chain("DecodeWebP"), runtime + "the newest TensorFlow. Or export the model with an older TensorFlow."},
		"one too new for the packages": {nil, chain("DecodeWebP", scannOp),
			"Export the model with an older TensorFlow: its packages have no release for one that new."},
		"a retired name": {nil, chain("Addons>ScannSearch"), retired["scann"].remedy},
		"a bug in a private op": {func(s *setting) { s.offers(catalog.Private, "Team>Op", "Team>Op", nil) }, chain("Team>Op"),
			"Correct the op's Go code if it is your own, or else report this to opbridge."},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetting(t)
			if test.arrange != nil {
				test.arrange(s)
			}
			model := s.model(test.model)
			model.Path = "my model"
			problems := s.make(Request{Required: true, Model: model}).Problems
			require.Equal(t, test.want, problems[0].Remedy)
			for _, problem := range problems {
				if problem.Code != abi.MissingOp && problem.Code != abi.NeedsNewerRuntime {
					require.Equal(t, test.want, problem.Remedy, "a refusal gives no other advice")
				}
			}
		})
	}
}

func TestNoRuntimeServesPackagesOfDifferentYears(t *testing.T) {
	require.Nil(t, InstallTargetFor([]string{"RangeEncode", "TFRA>CuckooHashTableFind"}, nil))
	require.Nil(t, InstallTargetFor([]string{scannOp}, func(v abi.Version) bool { return v.Minor == 11 }), "its wheel needs Python")
}
