package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

// chain returns a model that applies some ops in turn.
func chain(ops ...string) string {
	text, input := graphtest.Serve, "x"
	for i, op := range ops {
		node := "y" + "yyyy"[:len(ops)-1-i]
		text, input = text+node+" = "+op+"("+input+") T=float32;", node
	}
	return text
}

// inFunction returns a model that applies an op in a function with some attributes.
func inFunction(op, attrs string) string {
	return graphtest.Serve + "y = f(x); func f(a) n:y:0 " + attrs + "; n = " + op + "(a) T=float32; end;"
}

const jit = "_XlaMustCompile=true"

type planCase struct {
	arrange     func(*setting)
	model, want string
}

func runCases(t *testing.T, cases map[string]planCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			s := newSetting(t)
			if test.arrange != nil {
				test.arrange(s)
			}
			p := s.make(Request{Required: true, Model: s.model(test.model)})
			require.Equal(t, test.want, summary(p), "%v %v", p.Warnings, p.Problems)
			require.Equal(t, len(p.Passes.Passes()) > 0, len(p.Rewrites) > 0, "each pass is reported")
			for _, problem := range p.Problems {
				require.NotEmpty(t, problem.Remedy)
			}
		})
	}
}

func TestWhoProvidesAnOp(t *testing.T) {
	mish := chain("Addons>Mish")
	installMish := func(s *setting) {
		s.installed = []*Library{s.library("addons.so", s.Ops["Addons>Mish"].Def)}
		s.installed[0].Origin = "tensorflow-addons"
	}
	runCases(t, map[string]planCase{
		"stock ops need nothing":      {nil, chain("Neg"), ""},
		"our library":                 {nil, mish, "load ours.so"},
		"the fallback without it":     {func(s *setting) { s.native = nil }, mish, "go Addons>Mish; warn library_not_found"},
		"mode native without it":      {func(s *setting) { s.native, s.policy = nil, nativeOnly }, mish, "fail library_not_found"},
		"mode fallback":               {func(s *setting) { s.policy = goOnly }, mish, "go Addons>Mish"},
		"an op in Go, in mode native": {func(s *setting) { s.policy = nativeOnly }, chain("Addons>Time"), "go Addons>Time"},
		"a given library wins": {func(s *setting) {
			s.Given = []*Library{s.library("unused.so", s.unary("Other")), s.library("given.so", s.Ops["Addons>Mish"].Def)}
		}, mish, "load given.so"},
		"an installed package wins": {installMish, mish, "load addons.so"},
		"a given library wins over it": {func(s *setting) {
			installMish(s)
			s.Given = []*Library{s.library("given.so", s.Ops["Addons>Mish"].Def)}
		}, mish, "load given.so"},
		"mode fallback opens neither": {func(s *setting) { installMish(s); s.policy = goOnly }, mish, "go Addons>Mish"},
		"a refused package only warns": {func(s *setting) {
			s.installed, s.policy = []*Library{refusedLibrary("tensorflow-addons"), refusedLibrary("other")}, nativeOnly
		}, mish, "load ours.so; warn version_mismatch"},
		"unless the op stays missing": {func(s *setting) { s.installed, s.policy = []*Library{refusedLibrary("other", "TeamOp")}, nativeOnly },
			chain("TeamOp"), "fail version_mismatch; refuse missing_op"},
		"a refused library fails mode native": {func(s *setting) { s.Given, s.policy = []*Library{refusedLibrary("a")}, nativeOnly },
			mish, "load ours.so; fail version_mismatch"},
		"a rival is refused": {func(s *setting) {
			s.Given = []*Library{s.library("a.so", s.unary("TeamOp")), s.library("b.so", s.unary("TeamOp"))}
		}, chain("TeamOp"), "load a.so; warn duplicate_op"},
		"a vendor's op gets our shape function": {func(s *setting) {
			s.Ops["TFText>Fold"].VendorLacksShapes = true
			s.Given = []*Library{s.library("text.so", s.Ops["TFText>Fold"].Def)}
		}, chain("TFText>Fold"), "define TFText>Fold; load text.so"},
		"a private op brings what it is made of": {func(s *setting) { s.offers(catalog.Private, "Team>Op", "Addons>Mish", nil) },
			chain("Team>Op"), "load ours.so; go Team>Op"},
		"also from a given library": {func(s *setting) {
			s.offers(catalog.Private, "Team>Op", "Theirs", nil)
			s.Given = []*Library{s.library("theirs.so", s.unary("Theirs"))}
		}, chain("Team>Op"), "load theirs.so; go Team>Op"},
		"a private op with a stock name": {func(s *setting) { s.offers(catalog.Private, "Neg", "MatMul", nil) },
			chain("Neg"), "go Neg; warn duplicate_op"},
		"a GPU that our op cannot use": {func(s *setting) { s.has("MatMul", "GPU"); s.gpus = 1 }, mish, "load ours.so; warn cpu_only"},
	})
}

func TestOursStandInOnlyForAFamilyThatIsProvidedUnasked(t *testing.T) {
	for origin, want := range map[string]string{
		"tensorflow-addons": "load ours.so; go Addons>Time; warn version_mismatch",
		"tensorflow-text":   "warn version_mismatch",
		"":                  "warn version_mismatch",
	} {
		s := newSetting(t)
		s.Given = []*Library{refusedLibrary(origin)}
		require.Equal(t, want, summary(s.make(Request{StandIn: true})), origin)
	}
}

func TestWhenAModelIsRewritten(t *testing.T) {
	const savedBy20 = `meta_info_def { tensorflow_version: "2.0.0" }`
	onGPU := func(device string) string { return graphtest.Serve + "y = Neg(x) T=float32 @" + device }
	oneGPU := func(s *setting) { s.has("MatMul", "GPU"); s.gpus = 1 }
	handles, spliced := chain("TFText>Open", "TFText>Read"), "go TFText>Fold; pass splice; splice TFText>Open; splice TFText>Read"
	runCases(t, map[string]planCase{
		"jit_compile stays if it can": {nil, inFunction("Addons>Mish", jit), "load ours.so; pass splice; splice Addons>Mish"},
		"and goes if it cannot":       {nil, inFunction("Addons>Time", jit), "go Addons>Time; pass uncompile"},
		"stock ops under it":          {nil, inFunction("Neg", jit), ""},
		"on a runtime without XLA":    {func(s *setting) { s.Version = "2.8.0" }, inFunction("Neg", jit), "pass uncompile"},
		"a function that never runs":  {nil, chain("Neg") + "func g(a) n:y:0 " + jit + "; n = Addons>Time(a) T=float32; end", "go Addons>Time"},
		"a library's op under it":     {func(s *setting) { s.Given = []*Library{s.library("a.so", s.unary("TeamOp"))} }, inFunction("TeamOp", jit), "load a.so; pass uncompile"},
		"one that has kernels for XLA": {func(s *setting) {
			s.Given = []*Library{s.library("a.so", s.unary("TeamOp"))}
			s.Given[0].Compiles = true
		}, inFunction("TeamOp", jit), "load a.so"},
		"older defaults":        {nil, chain("Addons>Shrink") + savedBy20, "load ours.so; pass defaults"},
		"an old explicit value": {nil, graphtest.Serve + "y = Addons>Shrink(x) T=float32 bound=1;" + savedBy20, "load ours.so"},
		"ops that pass handles": {nil, handles, spliced},
		"a library for all of them": {func(s *setting) {
			s.Given = []*Library{s.library("text.so", s.Ops["TFText>Open"].Def, s.Ops["TFText>Read"].Def)}
		}, handles, "load text.so"},
		"a library for only some": {func(s *setting) { s.Given = []*Library{s.library("text.so", s.Ops["TFText>Open"].Def)} },
			handles, "load text.so; " + spliced},
		"a fork that has taken the name": {func(s *setting) {
			s.has("Addons>Mish", "CPU")
			s.defs["Addons>Mish"] = s.unary("Addons>Mish", "beta: float = 2")
		}, chain("Addons>Mish") + `meta_info_def { stripped_op_list { op { name: "Addons>Mish" input_arg { type_attr: "T" } ` +
			`output_arg { type_attr: "T" } attr { name: "T" type: "type" } } } }`, "pass splice; splice Addons>Mish"},
		"an absent GPU":        {nil, onGPU("/device:GPU:0"), "pass unpin; warn absent_device"},
		"a GPU on a CPU build": {func(s *setting) { s.gpus = 1 }, onGPU("/gpu:0"), "pass unpin; warn absent_device"},
		"a GPU that is there":  {oneGPU, onGPU("/device:GPU:0"), ""},
		"a second GPU":         {oneGPU, onGPU("/device:GPU:1"), "pass unpin; warn absent_device"},
		"a cluster's device":   {nil, onGPU("/job:worker/device:GPU:0"), "warn absent_device"},
	})
}

func TestTheVerdict(t *testing.T) {
	const y = graphtest.Serve + "y = "
	withOps := func(s *setting) {
		s.has("PyFunc")
		s.has("CudnnRNN", "GPU")
		s.has("AccumulateNV2")
		s.has("TeamOp", "CPU")
		s.inLibrary, s.noShapes = []string{"TeamOp"}, []string{"TeamOp"}
	}
	const second = "z = g(x); signature second(x) z; func g(a) n:y:0; n = "
	runCases(t, map[string]planCase{
		"an unknown op":                        {nil, chain("TeamOp"), "refuse missing_op"},
		"one that nothing calls":               {nil, chain("Neg") + "func g(a); n = TeamOp(a); end", ""},
		"one in a second signature":            {nil, chain("Neg") + second + "TeamOp(a); end", "refuse missing_op"},
		"a stock op from a later release":      {nil, chain("DisableCopyOnRead"), "refuse needs_newer_runtime"},
		"a type with no kernel":                {nil, y + "Neg(x) T=string", "refuse no_kernel"},
		"one with none of ours":                {nil, y + "Addons>Mish(x) T=string", "load ours.so; refuse invalid_node"},
		"a missing attribute":                  {nil, y + "Neg(x)", "refuse invalid_node"},
		"an attribute that TensorFlow ignores": {nil, y + "Neg(x) T=float32 newer=1", ""},
		"another number of inputs":             {nil, y + "Neg(x, x) T=float32", "refuse missing_op"},
		"a value that our op refuses":          {nil, y + "Addons>Shrink(x) T=float32 bound=-1", "load ours.so; refuse invalid_node"},
		"the same, never run":                  {nil, chain("Neg") + "n = Addons>Shrink(x) T=float32 bound=-1", "load ours.so"},
		"a fork's attribute":                   {nil, y + "Addons>Mish(x) T=float32 beta=2.0", "refuse missing_op"},
		"a Python function":                    {withOps, chain("PyFunc"), "refuse no_kernel"},
		"one that is placed but never run":     {withOps, chain("Neg") + "n = PyFunc(x) T=float32", "refuse no_kernel"},
		"one in a second signature only":       {withOps, chain("Neg") + second + "PyFunc(a) T=float32; end", "warn no_kernel second"},
		"one in each signature":                {withOps, inFunction("CudnnRNN", "") + second + "PyFunc(a) T=float32; end", "refuse no_kernel; refuse no_kernel"},
		"a GPU's op, with a GPU":               {func(s *setting) { withOps(s); s.has("MatMul", "GPU"); s.gpus = 1 }, chain("CudnnRNN"), ""},
		"an op that TensorFlow rewrites":       {withOps, chain("AccumulateNV2"), ""},
		"an op that only XLA runs":             {func(s *setting) { s.has("XlaSort") }, inFunction("XlaSort", jit), ""},
		"no shape function":                    {withOps, inFunction("TeamOp", ""), "refuse no_shape_function"},
		"a private op made of itself": {func(s *setting) { s.offers(catalog.Private, "Team>Op", "Team>Op", nil) },
			chain("Team>Op"), "go Team>Op; refuse invalid_node"},
		"a private op on a type that a part lacks": {func(s *setting) { s.offers(catalog.Private, "Team>Op", "Neg", nil) },
			y + "Team>Op(x) T=float64", "go Team>Op; refuse no_kernel"},
	})
}

func TestWhatTheFilesAddToTheVerdict(t *testing.T) {
	s := newSetting(t)
	plan := func(text string, change func(*Model)) *Plan {
		model := s.model(text)
		change(model)
		return s.make(Request{Required: true, Model: model})
	}
	flawed := func(stops ...string) string {
		return summary(plan(chain("Neg")+"signature second(x) y", func(m *Model) { m.Flaws = []Flaw{{abi.Warning{Code: abi.UnsetState}, stops}} }))
	}
	require.Equal(t, "refuse unset_state", flawed())
	require.Equal(t, "warn unset_state second", flawed("second"))
	require.Equal(t, "refuse unset_state", flawed("second", "serving_default"))
	require.Len(t, plan(chain("Neg"), func(m *Model) { m.PatternPath = true }).Rewrites, 1)

	frozen := plan(inFunction("Addons>Mish", jit), func(m *Model) { m.Frozen = true })
	require.Empty(t, frozen.Rewrites)
	require.Equal(t, abi.NeedsConversion, frozen.Problems[0].Code)
}

func TestWhatConversionReplacesAndKeeps(t *testing.T) {
	s := newSetting(t)
	s.has("Loaded", "CPU")
	s.inLibrary = []string{"Loaded"}
	s.offers(catalog.Private, "Team>OfMish", "Addons>Mish", nil)
	s.offers(catalog.Private, "Team>OfTime", "Addons>Time", nil)
	s.offers(catalog.Private, "Team>OfLoaded", "Loaded", nil)
	s.offers(catalog.Private, "MatMul", "Neg", nil)
	text := chain("Neg", "DisableCopyOnRead") + "func unused(a);"
	for _, op := range []string{"Addons>Mish", "Addons>Time", "TFText>Open", "Loaded", "Unknown", "Team>OfMish", "Team>OfTime", "Team>OfLoaded", "MatMul"} {
		text += "n = " + op + "(a) T=float32;"
	}
	c := Convert(&Model{Needs: needs.OfAll(graph.New(graphtest.Parse(t, text)))}, &s.Facts, s.Ops)
	require.Equal(t, []string{"Addons>Mish", "MatMul", "Team>OfMish"}, sortedKeys(c.Passes.Splice))
	require.Equal(t, s.kernels["MatMul"], c.Passes.Splice["MatMul"].Except)
	require.Equal(t, []string{"Addons>Time", "Loaded", "TFText>Open", "Team>OfLoaded", "Team>OfTime", "Unknown"}, c.Kept)
}
