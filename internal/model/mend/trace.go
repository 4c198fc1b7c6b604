package mend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// trace is one of the forms in which a function was saved, ready to be called.
type trace struct {
	function        *graph.Body
	captured        []*graph.Value
	inputs, outputs []port
	// fixed encodes the arguments that are not tensors. Tracing built their values into the function.
	fixed string
	// trains says that it was traced for training, and unusual counts its other arguments that are not their defaults.
	trains  bool
	unusual int
}

// parameters describes the parameters of a Python function.
type parameters struct {
	positional []string
	// rest is the name of *args.
	rest     string
	defaults map[string]*tfpb.StructuredValue
}

func parametersOf(object *tfpb.SavedObject) parameters {
	spec := cmp.Or(object.GetFunction().GetFunctionSpec(), object.GetBareConcreteFunction().GetFunctionSpec())
	fields := map[string]*tfpb.StructuredValue{}
	for _, pair := range spec.GetFullargspec().GetNamedTupleValue().GetValues() {
		fields[pair.GetKey()] = pair.GetValue()
	}
	p := parameters{rest: cmp.Or(fields["varargs"].GetStringValue(), "args"), defaults: map[string]*tfpb.StructuredValue{}}
	for i, name := range elementsOf(fields["args"]) {
		if i > 0 || !spec.GetIsMethod() {
			p.positional = append(p.positional, name.GetStringValue())
		}
	}
	defaults := elementsOf(fields["defaults"])
	for i := 1; i <= min(len(defaults), len(p.positional)); i++ {
		p.defaults[p.positional[len(p.positional)-i]] = defaults[len(defaults)-i]
	}
	for name, value := range fields["kwonlydefaults"].GetDictValue().GetFields() {
		p.defaults[name] = value
	}
	return p
}

// argumentsOf names the arguments of a trace, which are saved as a tuple of the positional ones and a dictionary of the others.
func (p parameters) argumentsOf(positional, keywords *tfpb.StructuredValue) (arguments []item) {
	for i, value := range elementsOf(positional) {
		name := fmt.Sprint(p.rest, "_", i-len(p.positional))
		if i < len(p.positional) {
			name = p.positional[i]
		} else if given := value.GetTensorSpecValue().GetName(); given != "" {
			name = given
		}
		arguments = append(arguments, item{name, value})
	}
	named, _ := itemsOf(keywords)
	return append(arguments, named...)
}

// flatArguments describes the arguments of a function that was extracted from a
// TensorFlow 1 graph, and so has no saved Python signature.
func flatArguments(function *graph.Body, captures int) (arguments []item) {
	args := function.Function.GetSignature().GetInputArg()
	for i, arg := range args[:max(len(args)-captures, 0)] {
		spec := &tfpb.TensorSpecProto{Dtype: arg.GetType(), Shape: &tfpb.TensorShapeProto{UnknownRank: true}}
		if shapes := function.Function.GetArgAttr()[uint32(i)].GetAttr()["_output_shapes"].GetList().GetShape(); len(shapes) == 1 {
			spec.Shape = shapes[0]
		}
		arguments = append(arguments, item{arg.GetName(), &tfpb.StructuredValue{Kind: &tfpb.StructuredValue_TensorSpecValue{TensorSpecValue: spec}}})
	}
	return arguments
}

// outputLeaves names a function's results as TensorFlow names a signature's.
func outputLeaves(results *tfpb.StructuredValue) (leaves []leaf) {
	items, named := itemsOf(results)
	if len(items) == 0 {
		items = []item{{"0", results}}
	}
	for _, it := range items {
		name := it.key
		if !named {
			name = "output_" + name
		}
		leaves = flatten(leaves, leaf{name, name, it.value})
	}
	for i := range leaves {
		leaves[i].name = leaves[i].path
	}
	return leaves
}

// traceOf returns a trace of a function, or nil if no signature can stand for it.
func (b *binder) traceOf(name string, params parameters) *trace {
	saved, function := b.objects.GetConcreteFunctions()[name], b.graph.Function(name)
	if saved == nil || function == nil {
		return nil
	}
	var arguments []item
	if both := elementsOf(saved.GetCanonicalizedInputSignature()); len(both) == 2 {
		arguments = params.argumentsOf(both[0], both[1])
	} else {
		arguments = flatArguments(function, len(saved.GetBoundInputs()))
	}
	t := &trace{}
	if !t.setInputs(arguments, params) {
		return nil
	}
	outputs, ok := portsOf(outputLeaves(saved.GetOutputSignature()))
	if !ok || !slices.Equal(allTypes(outputs), typesOf(function.Function.GetSignature().GetOutputArg())) {
		return nil
	}
	t.outputs = outputs
	if t.function, t.captured = b.bind(name, allTypes(t.inputs)); t.function == nil {
		return nil
	}
	return t
}

// setInputs fills in t from the trace's arguments, and reports whether a signature can pass them.
func (t *trace) setInputs(arguments []item, params parameters) (ok bool) {
	var leaves []leaf
	for _, argument := range arguments {
		leaves = flatten(leaves, leaf{argument.key, argument.key, argument.value})
		fallback, hasDefault := params.defaults[argument.key]
		if _, isBool := argument.value.GetKind().(*tfpb.StructuredValue_BoolValue); isBool && strings.HasSuffix(argument.key, "training") {
			t.trains = t.trains || argument.value.GetBoolValue()
		} else if hasDefault && !proto.Equal(fallback, argument.value) {
			t.unusual++
		}
	}
	if t.inputs, ok = portsOf(leaves); !ok {
		return false
	}
	// A trace with no tensor inputs is useful only if it is the call with every argument left at its default.
	if len(t.inputs) == 0 {
		return t.unusual == 0 && !slices.ContainsFunc(arguments, func(a item) bool { return params.defaults[a.key] == nil })
	}
	var fixed strings.Builder
	for _, l := range leaves {
		if p, _ := portOf(l); len(p.types) == 0 {
			value, _ := proto.MarshalOptions{Deterministic: true}.Marshal(l.value) // Cannot fail on a value that was decoded.
			fmt.Fprintf(&fixed, "%q=%q,", l.path, value)
		}
	}
	t.fixed = fixed.String()
	whole := map[string]bool{}
	for _, argument := range arguments {
		whole[argument.key] = argument.value.GetTensorSpecValue() != nil
	}
	for i, p := range t.inputs {
		if whole[p.name] {
			t.inputs[i].fallback = defaultOf(params.defaults[p.name], p.info)
		}
	}
	return true
}

// covers reports whether t accepts every call that other does.
func (t *trace) covers(other *trace) bool {
	return t.fixed == other.fixed && slices.EqualFunc(t.inputs, other.inputs, func(p, q port) bool {
		return p.name == q.name && slices.Equal(p.types, q.types) && (p.info.GetCooSparse() == nil) == (q.info.GetCooSparse() == nil) &&
			allows(p.shapeOf(0), q.shapeOf(0)) && allows(p.info.GetTensorShape(), q.info.GetTensorShape())
	})
}

// allows reports whether every shape that fits narrow fits wide.
func allows(wide, narrow *tfpb.TensorShapeProto) bool {
	return wide.GetUnknownRank() || !narrow.GetUnknownRank() && slices.EqualFunc(wide.GetDim(), narrow.GetDim(), func(w, n *tfpb.TensorShapeProto_Dim) bool {
		return w.GetSize() < 0 || w.GetSize() == n.GetSize()
	})
}

// inOrder returns distinct traces, starting with the one that a user would expect under the function's own name:
// not for training, with default arguments, and for the most shapes. Otherwise they stay as they were saved.
func inOrder(traces []*trace) (ordered []*trace) {
	for _, t := range traces {
		// Drop duplicates: Keras 2 saves each trace twice, with different names for the tensors.
		if !slices.ContainsFunc(ordered, func(earlier *trace) bool { return earlier.covers(t) && t.covers(earlier) }) {
			ordered = append(ordered, t)
		}
	}
	slices.SortStableFunc(ordered, func(a, b *trace) int {
		if a.trains != b.trains {
			if a.trains {
				return 1
			}
			return -1
		}
		return cmp.Compare(a.unusual, b.unusual)
	})
	for i, t := range ordered {
		if t.covers(ordered[0]) {
			copy(ordered[1:], ordered[:i])
			ordered[0] = t
		}
	}
	return ordered
}
