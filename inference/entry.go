package inference

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/calls/queue"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// entry is a signature of a loaded model. It checks a call's inputs, and chooses the step that runs it.
type entry struct {
	key       string
	described savedmodel.Signature
	effects   signature.Effects
	// strict says that inputs must have exactly the signature's shapes. See trustsShapes.
	strict bool
	// unusable is why no call can succeed, or nil.
	unusable error

	session         *prepare.Session
	inputs, outputs []port
	defaults        map[string]*tfpb.TensorProto
	// usual is the step with every input and output. others caches the steps with fewer, and keeping guards it.
	usual   *step
	keeping sync.Mutex
	others  map[string]*step

	queue *queue.Queue
	// batcher is nil if its calls are never joined.
	batcher *batcher
}

// port is an input or an output.
type port struct {
	name string
	signature.Value
}

func indexOf(ports []port, name string) int {
	return slices.IndexFunc(ports, func(p port) bool { return p.name == name })
}

func newEntry(session *prepare.Session, key string, described savedmodel.Signature, targets []string) *entry {
	def := session.Signatures[key]
	e := &entry{key: key, described: described, effects: session.Effects(key), session: session, defaults: def.GetDefaults(), others: map[string]*step{}}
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
		e.usual, err = e.newStep(nil, e.outputs)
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

func (e *entry) explain(code capi.Code, err error) error {
	return errorf(code, "%v\nThe signature %s is:\n%s", err, escape.Line(e.key), e.described)
}

// bind checks a call, and returns the step to take and the values of its inputs.
// The step gives at least the outputs that are wanted: all of them, if none is named.
func (e *entry) bind(inputs map[string]Tensor, wanted ...string) (*step, []tensor.Value, error) {
	var problems []error
	var omitted []string
	values := make([]tensor.Value, 0, len(e.inputs))
	known := 0
	for _, input := range e.inputs {
		var err error
		switch t, given := inputs[input.name]; {
		case given:
			known++
			want := input.Value
			if t.forServing && !e.strict && t.value.IsDense() && servingShape(t.value.Elements.Shape, want.Shape) {
				want.Shape = nil
			}
			values, err = append(values, t.value), fit(t.value, want)
		case !e.described.Inputs[input.name].Optional:
			err = errors.New("it is missing")
		case e.defaults[input.name] == nil: // the graph has the default
			omitted = append(omitted, input.name)
		default:
			var value tensor.Tensor
			value, err = tensor.FromProto(e.defaults[input.name])
			values = append(values, tensor.Value{Elements: value})
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("input %q: %w", input.name, err))
		}
	}
	if known < len(inputs) {
		problems = appendUnknown(problems, "input", slices.Sorted(maps.Keys(inputs)), e.inputs)
	}
	if problems = appendUnknown(problems, "output", wanted, e.outputs); problems != nil {
		return nil, nil, e.explain(capi.InvalidArgument, errors.Join(problems...))
	}
	s, err := e.stepFor(omitted, wanted)
	if err != nil {
		return nil, nil, e.explain(capi.Internal, err)
	}
	return s, values, nil
}

func appendUnknown(problems []error, role string, names []string, ports []port) []error {
	var unknown []string
	for _, name := range names {
		if indexOf(ports, name) < 0 {
			unknown = append(unknown, fmt.Sprintf("%q", name))
		}
	}
	if unknown == nil {
		return problems
	}
	return append(problems, fmt.Errorf("the model has no %s %s", role, strings.Join(unknown, " or ")))
}

// mostSteps is how many choices of outputs get a step of their own, since TensorFlow optimises and keeps a graph for each.
const mostSteps = 16

// stepFor returns a step that feeds all the inputs but those omitted, and fetches at least the wanted outputs.
func (e *entry) stepFor(omitted, wanted []string) (*step, error) {
	outputs := e.outputs
	if len(wanted) > 0 {
		outputs = slices.DeleteFunc(slices.Clone(outputs), func(p port) bool { return !slices.Contains(wanted, p.name) })
	}
	if len(omitted) == 0 && len(outputs) == len(e.outputs) {
		return e.usual, nil
	}
	key := fmt.Sprintf("%q %q", omitted, slices.Compact(slices.Sorted(slices.Values(wanted))))
	e.keeping.Lock()
	defer e.keeping.Unlock()
	if s := e.others[key]; s != nil {
		return s, nil
	}
	full := len(e.others) >= mostSteps
	if full && len(omitted) == 0 {
		return e.usual, nil
	} else if full {
		outputs = e.outputs
	}
	s, err := e.newStep(omitted, outputs)
	if err == nil && !full {
		e.others[key] = s
	}
	return s, err
}
