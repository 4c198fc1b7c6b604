package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/builder"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// setting is all that Make takes, written out as data. It starts as a CPU
// runtime with a few stock ops, a catalog of a few of each kind, and our library at hand.
type setting struct {
	t *testing.T
	Facts
	Offers
	policy Policy

	defs                map[string]*tfpb.OpDef
	kernels             map[string][]*tfpb.KernelDef
	inLibrary, noShapes []string
	gpus                int
	xlaFlags            string
	installed           []*Library
	// surveyed names the installed packages that the plan asked to see.
	surveyed []string
	setup    Setup
	native   *Library
}

var (
	auto       = Policy{Native: true, Fallback: true, Foreign: true}
	nativeOnly = Policy{Native: true, Foreign: true, Strict: true}
	goOnly     = Policy{Fallback: true}
)

func (s *setting) Def(op string) *tfpb.OpDef               { return s.defs[op] }
func (s *setting) Kernels(op string) []*tfpb.KernelDef     { return s.kernels[op] }
func (s *setting) SomeKernels(op string) []*tfpb.KernelDef { return s.kernels[op] }
func (s *setting) InOpLibrary(op string) bool              { return slices.Contains(s.inLibrary, op) }
func (s *setting) GPUs() int                               { return s.gpus }
func (s *setting) XLAFlags() string                        { return s.xlaFlags }
func (s *setting) LacksShapeFunction(node *tfpb.NodeDef) bool {
	return slices.Contains(s.noShapes, node.GetOp())
}

// unary defines an op from one T to another.
func (s *setting) unary(name string, attrs ...string) *tfpb.OpDef {
	def, err := opdef.Parse(name, []string{"x: T"}, []string{"y: T"}, append(attrs, "T: type"))
	require.NoError(s.t, err)
	return def
}

func floatKernel(op, device string) *tfpb.KernelDef {
	return &tfpb.KernelDef{Op: op, DeviceType: device, Constraint: []*tfpb.KernelDef_AttrConstraint{
		{Name: "T", AllowedValues: tfpb.TypesAttr([]tfpb.DataType{tfpb.DataType_DT_FLOAT})},
	}}
}

// has gives the runtime a unary op, with float kernels on some devices.
func (s *setting) has(name string, devices ...string) {
	s.defs[name], s.kernels[name] = s.unary(name), nil
	for _, device := range devices {
		s.kernels[name] = append(s.kernels[name], floatKernel(name, device))
	}
}

// library returns one that passed its trial, with a kernel for each of some definitions.
func (s *setting) library(path string, defs ...*tfpb.OpDef) *Library {
	lib := &Library{Path: path, Files: []File{{Path: path, Defs: defs}}}
	for _, def := range defs {
		lib.Ops = append(lib.Ops, def.GetName())
		lib.Files[0].Kernels = append(lib.Files[0].Kernels, &tfpb.KernelDef{Op: def.GetName(), DeviceType: "CPU"})
	}
	return lib
}

// refusedLibrary returns a refused library whose file contains the names of some ops.
func refusedLibrary(origin string, ops ...string) *Library {
	return &Library{Path: origin, Origin: origin, Ops: ops, Refusal: &abi.Warning{Code: abi.VersionMismatch, Library: origin, Remedy: "Its own remedy."}}
}

// offers adds an op to the catalog. It is unary, and a composition of some other op, unless changed.
func (s *setting) offers(family *catalog.Family, name, madeOf string, change func(*builder.Def)) {
	def := builder.Def{
		Family: family, Name: name, Inputs: []string{"x: T"}, Outputs: []string{"y: T"}, Attrs: []string{"T: {float, double}"},
		Compose: func(g *builder.Graph, in []builder.Value) []builder.Value { return g.Outputs(madeOf, in[0]) },
	}
	if change != nil {
		change(&def)
	}
	op, err := def.Parse()
	require.NoError(s.t, err)
	for _, name := range op.Names() {
		s.Ops[name] = op
	}
}

func newSetting(t *testing.T) *setting {
	s := &setting{t: t, policy: auto, defs: map[string]*tfpb.OpDef{}, kernels: map[string][]*tfpb.KernelDef{}}
	s.Registry, s.Version, s.Ops = s, "2.19.1", map[string]*catalog.Op{}
	s.has("Neg", "CPU")
	s.has("MatMul", "CPU")
	s.defs["Placeholder"] = &tfpb.OpDef{Name: "Placeholder"}
	s.kernels["Placeholder"] = []*tfpb.KernelDef{{Op: "Placeholder", DeviceType: "DEFAULT"}}

	addons := &catalog.Family{Package: "tensorflow-addons", Prefix: "Addons>"}
	text := &catalog.Family{Package: "tensorflow-text", OnDemand: true, Whole: true}
	inGo := func(def *builder.Def) {
		def.Compose, def.Kernel = nil, func(catalog.Attrs) (catalog.KernelFunc, error) { return nil, nil }
	}
	s.offers(addons, "Addons>Mish", "Neg", func(def *builder.Def) { def.Native, def.Compiles = true, true })
	s.offers(addons, "Addons>Shrink", "Neg", func(def *builder.Def) {
		def.Native, def.Attrs = true, append(def.Attrs, "bound: int = 2")
		def.Former = &builder.Former{Change: func(def *builder.Def) { def.Attrs = []string{def.Attrs[0], "bound: int = 1"} }}
		def.Compose = func(g *builder.Graph, in []builder.Value) []builder.Value {
			if g.Int("bound") < 0 {
				g.Refuse("bound is negative")
			}
			return g.Outputs("Neg", in[0])
		}
	})
	s.offers(addons, "Addons>Time", "", inGo)
	s.offers(text, "TFText>Fold", "", inGo)
	for _, name := range []string{"TFText>Open", "TFText>Read"} {
		s.offers(text, name, "TFText>Fold", func(def *builder.Def) { def.RewriteOnly = true })
	}

	s.native = &Library{Path: "ours.so", Kind: Native, Ops: []string{"Addons>Mish", "Addons>Shrink"}}
	s.Native = func(search bool) (*Library, []*abi.Warning) {
		switch {
		case !search:
			return nil, nil
		case s.native == nil:
			return nil, []*abi.Warning{{Code: abi.LibraryNotFound}}
		}
		return s.native, nil
	}
	s.CUDA = func(*Library) *Library { return nil }
	s.Setup = func() Setup { return s.setup }
	s.Installed = func(bool) (packages []*Package) {
		for _, lib := range s.installed {
			pkg := &Package{Name: lib.Origin, MayHave: func(ops []string) bool { return slices.ContainsFunc(ops, lib.has) }}
			if slices.Contains(s.surveyed, lib.Origin) {
				pkg.Surveyed, pkg.Libraries = true, []*Library{lib}
			}
			if lib.Package != nil {
				pkg.Version = lib.Package.Version.String()
			}
			packages = append(packages, pkg)
		}
		return packages
	}
	return s
}

func (s *setting) model(text string) *Model {
	return &Model{Needs: needs.Of(graph.New(graphtest.Parse(s.t, text)))}
}

// make plans, and surveys the packages that a plan asks for.
func (s *setting) make(request Request) *Plan {
	for {
		p := Make(request, &s.Facts, s.Offers, s.policy)
		if len(p.Survey) == 0 {
			return p
		}
		for _, pkg := range p.Survey {
			require.NotContains(s.t, s.surveyed, pkg.Name)
			s.surveyed = append(s.surveyed, pkg.Name)
		}
	}
}

// summary gives a plan's steps and its verdict, as in "load a.so; go Op; warn cpu_only".
func summary(p *Plan) string {
	var parts []string
	add := func(format string, args ...any) { parts = append(parts, fmt.Sprintf(format, args...)) }
	for _, op := range p.Define {
		add("define %s", op.Name())
	}
	for _, lib := range p.Load {
		add("load %s", lib.Path)
	}
	for _, op := range p.Go {
		add("go %s", op.Name)
	}
	for _, name := range p.Passes.Passes() {
		add("pass %s", name)
	}
	for _, name := range sortedKeys(p.Passes.Splice) {
		add("splice %s", name)
	}
	for _, w := range p.Warnings {
		verb := map[bool]string{false: "warn", true: "fail"}[slices.Contains(p.Failures, w)]
		add("%s", strings.TrimSpace(fmt.Sprint(verb, " ", string(w.Code), " ", strings.Join(w.Signatures, " "))))
	}
	for _, w := range p.Problems {
		add("refuse %s", string(w.Code))
	}
	return strings.Join(parts, "; ")
}
