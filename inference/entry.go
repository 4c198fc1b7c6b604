package inference

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// entry is a signature of a loaded model. It turns named values into the tensors of a step, and back.
type entry struct {
	key       string
	described savedmodel.Signature
	// unusable is why no call can succeed, or nil.
	unusable error

	session         *prepare.Session
	inputs, outputs []port
	defaults        map[string]*tfpb.TensorProto
	// targets are the nodes to run, where there is no output to fetch.
	targets []string
	// usual is the step that feeds every input.
	usual *step
}

// port is an input or an output.
type port struct {
	name string
	signature.Value
}

// step holds the names of what it feeds and fetches.
type step struct {
	*prepare.Step
	feeds, fetches []string
}

func newEntry(session *prepare.Session, key string, described savedmodel.Signature, def *tfpb.SignatureDef, targets []string) *entry {
	e := &entry{key: key, described: described, session: session, defaults: def.GetDefaults(), targets: targets}
	var inputErr, outputErr error
	e.inputs, inputErr = portsOf("input", def.GetInputs())
	e.outputs, outputErr = portsOf("output", def.GetOutputs())
	err := errors.Join(inputErr, outputErr)
	switch {
	case def == nil:
		err = errors.New("it is a saved function, which only preparing the model makes a signature: do not skip that")
	case len(def.GetOutputs())+len(targets) == 0:
		err = errors.New("it has no output, and the model does not say what it runs: export it with an output")
	case err == nil:
		e.usual, err = e.newStep(nil)
	}
	if err != nil {
		e.unusable = e.explain(capi.Unimplemented, err)
	}
	return e
}

func portsOf(role string, infos map[string]*tfpb.TensorInfo) (ports []port, err error) {
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		p := port{name, signature.ValueOf(infos[name])}
		if len(p.Parts) == 0 || tensor.KindOf(p.Type) == tensor.Opaque {
			return nil, fmt.Errorf("%s %q is not a dense, ragged or sparse tensor of numbers, bools or strings: export a signature without it", role, name)
		}
		ports = append(ports, p)
	}
	return ports, nil
}

// newStep returns the step that feeds all but some inputs.
func (e *entry) newStep(omitted []string) (s *step, err error) {
	s = &step{}
	for _, input := range e.inputs {
		for _, part := range input.Parts {
			if !slices.Contains(omitted, input.name) {
				s.feeds = append(s.feeds, part.Name)
			}
		}
	}
	for _, output := range e.outputs {
		for _, part := range output.Parts {
			// TensorFlow refuses to fetch what is fed.
			if !slices.Contains(s.feeds, part.Name) {
				s.fetches = append(s.fetches, part.Name)
			}
		}
	}
	s.Step, err = e.session.Step(e.key, s.feeds, s.fetches)
	return s, err
}

func (e *entry) explain(code capi.Code, err error) error {
	return errorf(code, "%v\nThe signature %s is:\n%s", err, escape.Line(e.key), e.described)
}

// bind checks the inputs, and returns the step to take and the tensors to feed it.
func (e *entry) bind(inputs map[string]Tensor) (*step, []tensor.Tensor, error) {
	var problems []error
	var omitted []string
	feeds := make([]tensor.Tensor, 0, len(e.usual.feeds))
	known := 0
	for _, input := range e.inputs {
		var err error
		switch t, given := inputs[input.name]; {
		case given:
			known++
			feeds, err = input.appendParts(feeds, t.value)
		case !e.described.Inputs[input.name].Optional:
			err = errors.New("it is missing")
		case e.defaults[input.name] == nil: // the graph has the default
			omitted = append(omitted, input.name)
		default:
			var value tensor.Tensor
			value, err = tensor.FromProto(e.defaults[input.name])
			feeds = append(feeds, value)
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("input %q: %w", input.name, err))
		}
	}
	if known < len(inputs) {
		problems = append(problems, e.unknownInputs(inputs))
	}
	if problems != nil {
		return nil, nil, e.explain(capi.InvalidArgument, errors.Join(problems...))
	}
	if omitted == nil {
		return e.usual, feeds, nil
	}
	s, err := e.newStep(omitted)
	if err != nil {
		return nil, nil, e.explain(capi.Internal, err)
	}
	return s, feeds, nil
}

func (e *entry) unknownInputs(inputs map[string]Tensor) error {
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		if !slices.ContainsFunc(e.inputs, func(input port) bool { return input.name == name }) {
			unknown = append(unknown, fmt.Sprintf("%q", name))
		}
	}
	return fmt.Errorf("the model has no input %s", strings.Join(unknown, " or "))
}

// appendParts checks an input, and adds its tensors in the order of the port's parts.
func (p port) appendParts(feeds []tensor.Tensor, v tensor.Value) ([]tensor.Tensor, error) {
	if err := fit(v, p.Value); err != nil {
		return feeds, err
	}
	feeds = append(feeds, v.Elements)
	if v.Sparse != nil {
		rank := int64(len(v.Sparse.Shape))
		return append(feeds, tensor.FromInts(tfpb.DataType_DT_INT64, v.Sparse.Indices, v.Elements.Shape[0], rank),
			tensor.FromInts(tfpb.DataType_DT_INT64, v.Sparse.Shape, rank)), nil
	}
	for i, splits := range v.RowSplits {
		dtype := tfpb.DataType_DT_INT64
		if p.Parts[1+i].Type == tfpb.DataType_DT_INT32 {
			dtype = tfpb.DataType_DT_INT32
		}
		if end := splits[len(splits)-1]; dtype == tfpb.DataType_DT_INT32 && end > math.MaxInt32 {
			return feeds, fmt.Errorf("its row splits reach %d, and the model takes them as int32", end)
		}
		feeds = append(feeds, tensor.FromInts(dtype, splits, int64(len(splits))))
	}
	return feeds, nil
}

// gather makes the outputs from what a step was fed and has fetched.
func (e *entry) gather(s *step, feeds, fetched []tensor.Tensor) (map[string]Tensor, error) {
	outputs := make(map[string]Tensor, len(e.outputs))
	for _, output := range e.outputs {
		parts := make([]tensor.Tensor, len(output.Parts))
		for i, part := range output.Parts {
			if fed := slices.Index(s.feeds, part.Name); fed >= 0 {
				parts[i] = feeds[fed]
				parts[i].Data, parts[i].Strings = slices.Clone(parts[i].Data), slices.Clone(parts[i].Strings)
			} else {
				parts[i], fetched = fetched[0], fetched[1:]
			}
		}
		value, err := output.assemble(parts)
		if err != nil {
			return nil, errorf(capi.Internal, "the model's output %q is malformed: %v", output.name, err)
		}
		outputs[output.name] = Tensor{value}
	}
	return outputs, nil
}

// assemble is the inverse of appendParts.
func (p port) assemble(parts []tensor.Tensor) (tensor.Value, error) {
	v := tensor.Value{Elements: parts[0]}
	if len(parts) == 1 {
		return v, nil
	}
	lists := make([][]int64, len(parts)-1)
	for i, part := range parts[1:] {
		var err error
		lists[i], err = part.Ints()
		if err != nil {
			return v, err
		}
	}
	if p.Sparse {
		v.Sparse = &tensor.Sparse{Indices: lists[0], Shape: lists[1]}
	} else {
		v.RowSplits = lists
	}
	return v, v.Check()
}
