package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
)

// on gives the runtime a version, and a unary op with kernels on some devices.
func on(version, op string, devices ...string) func(*setting) {
	return func(s *setting) {
		s.Version = version
		s.has(op, devices...)
	}
}

func TestStockOpsUnderJITCompile(t *testing.T) {
	runCases(t, map[string]planCase{
		"XLA has no kernel":          {on("2.19.1", "AsString", "CPU"), inFunction("AsString", jit), "pass uncompile"},
		"nor has anyone":             {on("2.19.1", "AsString"), inFunction("AsString", jit), "pass uncompile; refuse no_kernel"},
		"a later XLA may have":       {on("2.99.0", "XlaNew"), inFunction("XlaNew", jit), ""},
		"a later XLA need not":       {on("2.99.0", "AsString", "CPU"), inFunction("AsString", jit), "pass uncompile"},
		"before XLA had the kernel":  {on("2.15.0", "BesselI0", "CPU"), inFunction("BesselI0", jit), "pass uncompile"},
		"since XLA has had it":       {on("2.22.0", "BesselI0", "CPU"), inFunction("BesselI0", jit), ""},
		"outside of what's compiled": {on("2.19.1", "AsString", "CPU"), inFunction("AsString", ""), ""},
	})
}

func TestJITCompileStaysOnTheOtherFunctions(t *testing.T) {
	s := newSetting(t)
	s.has("AsString", "CPU")
	s.has("XlaSort")
	p := s.make(Request{Required: true, Model: s.model(graphtest.Serve + "w = outer(x); y = beside(w);" +
		"func outer(a) h:result0:0 " + jit + "; i = inner(a); h = helper(i:result0:0); end;" +
		"func helper(a) n:y:0; n = AsString(a) T=float32; end;" +
		"func inner(a) n:y:0 " + jit + "; n = XlaSort(a) T=float32; end;" +
		"func beside(a) n:y:0 " + jit + "; n = Addons>Mish(a) T=float32; end")})
	require.Equal(t, "load ours.so; pass uncompile; pass splice; splice Addons>Mish", summary(p))
	require.Equal(t, []string{"beside", "inner"}, p.Passes.KeepCompiled)
	require.Equal(t, []string{"AsString"}, p.Rewrites[0].Ops)
}

func TestAStockOpThatLostItsKernel(t *testing.T) {
	with := func(devices ...string) func(*setting) {
		return func(s *setting) {
			s.has("Gone", devices...)
			s.offers(&catalog.Family{OnDemand: true}, "Gone", "Neg", func(def *builder.Def) { def.RewriteOnly = true })
		}
	}
	runCases(t, map[string]planCase{
		"is replaced":            {with(), chain("Gone"), "pass splice; splice Gone"},
		"where it is lost":       {with("CPU"), chain("Gone"), ""},
		"and if anything ran it": {with(), chain("Neg") + "c = f(x); func f(a) n:y:0; n = Gone(a) T=float32; end", ""},
	})
}

func TestARewriteThatOnlySomeSignaturesNeedIsOptional(t *testing.T) {
	const other = "z = Neg(x) T=float32; signature other(x) z"
	s := newSetting(t)
	s.has("AsString", "CPU")
	s.has("Gone")
	s.offers(&catalog.Family{OnDemand: true}, "Gone", "Neg", func(def *builder.Def) { def.RewriteOnly = true })
	for model, optional := range map[string]bool{
		inFunction("AsString", jit):         false,
		inFunction("AsString", jit) + other: true,
		inFunction("Gone", ""):              false,
		inFunction("Gone", "") + other:      true,
		chain("Gone") + other:               false, // loading places every node of the main body
	} {
		require.Equal(t, optional, s.make(Request{Required: true, Model: s.model(model)}).Rewrites[0].Optional, model)
	}
}

// moduleModel returns a model of some ops and then an XlaCallModule, which has some attributes and a module.
func (s *setting) moduleModel(attrs string, module xlamodule.Module, ops ...string) *Model {
	s.defs[xlamodule.Op] = s.unary(xlamodule.Op)
	s.kernels[xlamodule.Op] = []*tfpb.KernelDef{floatKernel(xlamodule.Op, "CPU")}
	model := s.model(chain(append(ops, xlamodule.Op)...))
	use := model.Uses[1+len(ops)]
	for name, value := range graphtest.Parse(s.t, "n = N() "+attrs).GetGraphDef().GetNode()[0].GetAttr() {
		use.Node.Attr[name] = value
	}
	use.Module, model.Path = &module, "m"
	return model
}

func TestModules(t *testing.T) {
	const (
		cuda    = "platforms={list{s:'CUDA'}}"
		both    = "platforms={list{s:['CUDA','CPU']}}"
		install = "Run `opbridge install tensorflow --for m`, which installs "
	)
	gpu := func(s *setting) {
		s.gpus = 1
		s.has("MatMul", "CPU", "GPU")
	}
	later := func(s *setting) { s.Version = "2.99.0" }
	library := func(s *setting) { s.Loaded = []*Library{s.library("team.so")} }
	calls := func(name string) xlamodule.Module { return xlamodule.Module{Calls: []string{name}} }
	terms := func(name string) xlamodule.Module { return xlamodule.Module{Terms: []string{name}} }
	inBranch := xlamodule.Module{BranchCalls: []string{"cusolver_potrf_ffi", "lapack_spotrf_ffi"}}
	for name, test := range map[string]struct {
		arrange func(*setting)
		attrs   string
		module  xlamodule.Module
		ops     []string
		code    abi.Code
		remedy  string
	}{
		"for CUDA":                      {attrs: cuda, code: abi.NoKernel, remedy: "--gpu"},
		"for CUDA, with a GPU":          {arrange: gpu, attrs: cuda},
		"for a TPU, with a GPU":         {arrange: gpu, attrs: "platforms={list{s:'TPU'}}", code: abi.NoKernel, remedy: `"cpu" among`},
		"for CUDA, unchecked by a flag": {arrange: func(s *setting) { s.xlaFlags = "--tf_xla_call_module_disabled_checks=platform" }, attrs: cuda},

		"JAX's call, on a later TF":      {arrange: later, module: calls("ducc_fft"), code: abi.NoKernel, remedy: "without them"},
		"an unknown call":                {module: calls("team_norm"), code: abi.NoKernel, remedy: "without them"},
		"one that a later TF may have":   {arrange: later, module: calls("team_norm")},
		"one that a library may have":    {arrange: library, module: calls("team_norm")},
		"a call of TensorFlow's":         {module: calls("tf.call_tf_function")},
		"the CPU's branch":               {attrs: both, module: inBranch, code: abi.NoKernel, remedy: "without them"},
		"a branch that may not be taken": {attrs: "platforms={list{s:'CPU'}}", module: inBranch},

		"too new":                {attrs: "version=10", code: abi.NeedsNewerRuntime, remedy: install + "the newest TensorFlow."},
		"too new for any":        {module: terms("vhlo.add_v9"), code: abi.NeedsNewerRuntime, remedy: "later than 2.22 if there is one"},
		"not for a later TF":     {arrange: later, attrs: "version=11", module: terms("vhlo.add_v9")},
		"nor for an unknown one": {arrange: func(s *setting) { s.Version = "" }, attrs: "version=11"},
		"too old":                {attrs: "version=3", code: abi.NoKernel, remedy: install + "TensorFlow 2.13."},
		"too new for a package":  {attrs: "version=10", ops: []string{"IO>AudioResample"}, code: abi.NeedsNewerRuntime, remedy: "no release for one that new"},
		"new enough for a package": {arrange: func(s *setting) { s.Version = "2.15.0" }, attrs: "version=9", ops: []string{"IO>AudioResample"},
			code: abi.NeedsNewerRuntime, remedy: install + "TensorFlow 2.16"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetting(t)
			if test.arrange != nil {
				test.arrange(s)
			}
			problems := s.make(Request{Required: true, Model: s.moduleModel(test.attrs, test.module, test.ops...)}).Problems
			if test.code == "" {
				require.Empty(t, problems)
				return
			}
			require.Len(t, problems, len(test.ops)+1)
			require.Equal(t, test.code, problems[len(test.ops)].Code)
			require.Contains(t, problems[len(test.ops)].Remedy, test.remedy)
		})
	}
}

func TestAModuleThatOnlySomeSignaturesRunIsAWarning(t *testing.T) {
	s := newSetting(t)
	model := s.moduleModel("platforms={list{s:'CUDA'}}", xlamodule.Module{})
	_, err := SpanFor(model.Needs, Host{})
	require.ErrorIs(t, err, abi.NoKernel)

	model.Signatures = append(model.Signatures, "without_it")
	require.Equal(t, "warn no_kernel serving_default", summary(s.make(Request{Required: true, Model: model})))
	_, err = SpanFor(model.Needs, Host{})
	require.NoError(t, err)
}
