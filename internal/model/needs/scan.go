package needs

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// survey is the state from which a Needs is built.
type survey struct {
	*Needs
	graph    *graph.Graph
	compiled map[*graph.Body]bool
	// checked holds the model's ops that can check their constant inputs. constants traces inputs to those constants.
	checked   map[string]*catalog.Op
	constants graph.Constants
	// scanned holds, by their IDs, the bodies that have been reached.
	scanned []*scannedBody
	uses    map[useKey]*Use
	forCPU  map[[2]any]*graph.Body
}

type scannedBody struct {
	// uses holds each node's Use, by node ID. It is nil for an argument, or a node whose op is a function.
	uses  []*Use
	calls []call
	// live reports, by node ID, whether the function's results need the node. For the main
	// body, it is whether the latest step does.
	live []bool
}

// call is a node that names functions.
type call struct {
	node    *graph.Node
	callees []*graph.Body
}

// useKey tells uses apart.
type useKey struct {
	op, device, damage string
	// attrs is a hash of the attributes. Its seed is random, so that a model cannot be crafted to collide.
	attrs                         uint64
	inputs                        int
	compiled, constant, wholeList bool
	// function is set for a compiled function, which a rewrite may treat apart from the others.
	function *graph.Body
}

var seed = maphash.MakeSeed()

func newSurvey(g *graph.Graph) *survey {
	s := &survey{
		Needs: &Needs{
			Ops: g.Ops(), Signatures: state.Signatures(g), Recorded: g.Recorded(), Compiled: map[string]*CompiledFunction{},
			SavedBy: g.Meta.GetMetaInfoDef().GetTensorflowVersion(), Producer: g.Meta.GetGraphDef().GetVersions().GetProducer(),
		},
		graph: g, compiled: g.Compiled(), checked: map[string]*catalog.Op{},
		scanned: make([]*scannedBody, len(g.Bodies)), uses: map[useKey]*Use{},
	}
	for name := range s.Ops {
		if op := catalog.Lookup(name); op != nil && op.CheckConstants != nil {
			s.checked[name] = op
		}
	}
	return s
}

// scan sorts a body's nodes into uses, once.
func (s *survey) scan(body *graph.Body) *scannedBody {
	if scanned := s.scanned[body.ID]; scanned != nil {
		return scanned
	}
	scanned, compiled := &scannedBody{uses: make([]*Use, body.IDs())}, s.compiled[body]
	s.scanned[body.ID] = scanned
	var constant map[*graph.Node]bool
	if compiled {
		constant = constantNodes(body)
	}
	for _, node := range body.Nodes() {
		key := useKey{op: node.Op(), device: node.Device(), inputs: len(node.Inputs())}
		key.wholeList = slices.ContainsFunc(node.Inputs(), (*graph.Value).IsWholeList)
		if compiled {
			key.compiled, key.constant, key.function = true, constant[node], body
		}
		isCall := s.graph.Function(key.op) != nil
		namesFunctions := key.addAttrs(node)
		if isCall || namesFunctions {
			scanned.calls = append(scanned.calls, call{node, node.Callees()})
		}
		if isCall {
			continue
		}
		damage := s.checkConstants(node)
		if damage != nil {
			key.damage = damage.Error()
		}
		use := s.uses[key]
		if use == nil {
			use = &Use{
				Node: sample(node), Function: body.Name(), Compiled: key.compiled, ReadsWholeList: key.wholeList,
				Constant: key.constant, Module: moduleOf(node), Damage: damage,
			}
			s.uses[key], s.Uses = use, append(s.Uses, use)
		}
		scanned.uses[node.ID()] = use
	}
	s.noteCompiled(body, scanned.calls)
	return scanned
}

// addAttrs hashes a node's attributes, in any order, and reports whether any names a function.
func (key *useKey) addAttrs(node *graph.Node) (namesFunctions bool) {
	for name, value := range node.Attrs() {
		if isAnnotation(name) {
			// xla.compile marks nodes, where jit_compile marks functions.
			key.compiled = key.compiled || name == "_xla_compile_id"
			continue
		}
		kind, content := hashOf(value)
		key.attrs += maphash.Comparable(seed, [3]uint64{maphash.String(seed, name), uint64(kind), content})
		namesFunctions = namesFunctions || value.GetFunc() != nil || value.GetList().GetFunc() != nil
	}
	return namesFunctions
}

// isAnnotation reports whether an attribute has no bearing on a node's kernel.
func isAnnotation(name string) bool { return strings.HasPrefix(name, "_") && name != "_kernel" }

// hashOf hashes an attribute. It ignores the content of shapes, tensors and functions, which cannot decide whether a node runs.
func hashOf(value *tfpb.AttrValue) (kind byte, content uint64) {
	switch v := value.GetValue().(type) {
	case *tfpb.AttrValue_Type:
		return 'T', uint64(v.Type)
	case *tfpb.AttrValue_I:
		return 'i', uint64(v.I)
	case *tfpb.AttrValue_F:
		return 'f', uint64(math.Float32bits(v.F))
	case *tfpb.AttrValue_B:
		return 'b', maphash.Comparable(seed, v.B)
	case *tfpb.AttrValue_S:
		return 's', maphash.Bytes(seed, v.S)
	case *tfpb.AttrValue_Shape:
		return 'S', 0
	case *tfpb.AttrValue_Tensor:
		return 't', 0
	case *tfpb.AttrValue_Func:
		return 'F', 0
	case *tfpb.AttrValue_List:
		var h maphash.Hash
		h.SetSeed(seed)
		writeAll(&h, v.List.GetType())
		writeAll(&h, v.List.GetI())
		writeAll(&h, v.List.GetF())
		writeAll(&h, v.List.GetB())
		for _, text := range v.List.GetS() {
			maphash.WriteComparable(&h, maphash.Bytes(seed, text))
		}
		maphash.WriteComparable(&h, [3]int{len(v.List.GetShape()), len(v.List.GetTensor()), len(v.List.GetFunc())})
		return 'l', h.Sum64()
	}
	return 0, 0
}

func writeAll[T comparable](h *maphash.Hash, items []T) {
	maphash.WriteComparable(h, len(items))
	for _, item := range items {
		maphash.WriteComparable(h, item)
	}
}

// maxKeptText bounds the string attributes that sample keeps for other ops than ours. One may be a whole XLA module.
const maxKeptText = 64 << 10

// sample copies the parts of a node that decide whether it can run.
func sample(node *graph.Node) *tfpb.NodeDef {
	kept := &tfpb.NodeDef{
		Name: node.Name(), Op: node.Op(), Device: node.Device(),
		Attr: make(map[string]*tfpb.AttrValue, len(node.Attrs())),
	}
	for _, input := range node.Inputs() {
		kept.Input = append(kept.Input, input.Name())
	}
	for name, value := range node.Attrs() {
		switch {
		case isAnnotation(name):
		case value.GetTensor() != nil:
			kept.Attr[name] = tfpb.TensorAttr(&tfpb.TensorProto{})
		case len(value.GetS()) > maxKeptText && catalog.Lookup(node.Op()) == nil:
			kept.Attr[name] = tfpb.StringAttr(string(value.GetS()[:maxKeptText]))
		default:
			kept.Attr[name] = value
		}
	}
	return kept
}

// checkConstants has a node's op check each constant that the node may read.
func (s *survey) checkConstants(node *graph.Node) error {
	op, data := s.checked[node.Op()], node.Inputs()
	if op == nil || len(data) < len(op.Def.GetInputArg()) {
		return nil
	}
	sources, rounds := make([][]*tfpb.TensorProto, len(data)), 0
	for i, input := range data {
		sources[i] = s.constants.Sources(input)
		rounds = max(rounds, len(sources[i]))
	}
	for round := range rounds {
		inputs := make([]*tensor.Tensor, len(data))
		for i, candidates := range sources {
			if round >= len(candidates) {
				continue
			}
			// Skip a constant that cannot be decoded. TensorFlow will report it.
			if value, err := tensor.FromProto(candidates[round]); err == nil {
				inputs[i] = &value
			}
		}
		if err := op.CheckConstants(inputs); err != nil {
			return err
		}
	}
	return nil
}
