package servingwire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/wire"
)

const (
	// MaxNames bounds the inputs that a request gives, and the outputs that it asks for.
	MaxNames = 10000
	// MaxTasks bounds the calls of one MultiInferenceRequest.
	MaxTasks = 100
)

// Spec is a ModelSpec. It has at most one of a version and a label.
type Spec struct {
	Name, Label, Signature string
	Version                *int64
}

func (s *Spec) merge(message []byte) error {
	return EachPart(message, func(number protowire.Number, content []byte) error {
		switch number {
		case 1:
			s.Name = memory.String(content)
		case 2:
			if s.Label = ""; s.Version == nil {
				s.Version = new(int64)
			}
			return readInt(content, s.Version)
		case 3:
			s.Signature = memory.String(content)
		case 4:
			s.Label, s.Version = memory.String(content), nil
		}
		return nil
	})
}

// Predict is a PredictRequest.
type Predict struct {
	Spec Spec
	// Inputs holds each input's encoded TensorProto, for ReadTensor.
	Inputs  map[string][]byte
	Outputs []string
}

// ReadPredict reads a PredictRequest, but leaves its tensors encoded.
func ReadPredict(message []byte) (p Predict, err error) {
	p.Inputs = map[string][]byte{}
	err = EachPart(message, func(number protowire.Number, content []byte) error {
		switch number {
		case 1:
			return p.Spec.merge(content)
		case 2:
			if err := p.addInput(content); err != nil {
				return err
			}
		case 3:
			p.Outputs = append(p.Outputs, memory.String(content))
		}
		if max(len(p.Inputs), len(p.Outputs)) > MaxNames {
			return fmt.Errorf("it names over %d inputs or outputs", MaxNames)
		}
		return nil
	})
	return p, err
}

func (p *Predict) addInput(entry []byte) error {
	var name, value []byte
	err := EachPart(entry, func(number protowire.Number, content []byte) error {
		switch {
		case number == 1:
			name = content
		case number == 2 && value == nil:
			value = content
		case number == 2:
			return wire.ErrMalformed
		}
		return nil
	})
	p.Inputs[memory.String(name)] = value
	return err
}

// Task is one call that a request makes on its Examples.
type Task struct {
	Spec Spec
	// Method is set only in a MultiInferenceRequest.
	Method string
}

// OnExamples is a ClassificationRequest, a RegressionRequest or a MultiInferenceRequest.
type OnExamples struct {
	Tasks   []Task
	message []byte
}

// ReadOnExamples reads a ClassificationRequest or a RegressionRequest, which has one task.
func ReadOnExamples(message []byte) (OnExamples, error) {
	var task Task
	err := EachPart(message, func(number protowire.Number, content []byte) error {
		if number != 1 {
			return nil
		}
		return task.Spec.merge(content)
	})
	return OnExamples{[]Task{task}, message}, err
}

// ReadMultiInference reads a MultiInferenceRequest.
func ReadMultiInference(message []byte) (OnExamples, error) {
	var tasks []Task
	addToTask := func(number protowire.Number, content []byte) error {
		switch task := &tasks[len(tasks)-1]; number {
		case 1:
			return task.Spec.merge(content)
		case 2:
			task.Method = memory.String(content)
		}
		return nil
	}
	err := EachPart(message, func(number protowire.Number, content []byte) error {
		if number != 1 {
			return nil
		} else if len(tasks) == MaxTasks {
			return fmt.Errorf("it has over %d tasks", MaxTasks)
		}
		tasks = append(tasks, Task{})
		return EachPart(content, addToTask)
	})
	if err == nil && len(tasks) == 0 {
		err = errors.New("it has no tasks")
	}
	return OnExamples{tasks, message}, err
}

// Examples returns the serialized Examples, with any context in front of each. A protobuf parser merges the two, and
// where both have a feature, the example's wins.
func (r OnExamples) Examples(charge Charge) (t tensor.Tensor, err error) {
	var count, bytes int64
	var context []byte
	err = r.eachOfInput(func(number protowire.Number, content []byte) error {
		if number == 1 {
			count, bytes = count+1, bytes+int64(len(content))
		} else if number == 2 && context != nil {
			return wire.ErrMalformed
		} else if number == 2 {
			context = content
		}
		return nil
	})
	if err != nil {
		return t, err
	} else if count == 0 {
		return t, errors.New("it has no examples")
	} else if err := charge(bytes + count*(tensor.StringBytes+int64(len(context)))); err != nil {
		return t, err
	}
	t = tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{count}}
	if t.Strings, err = memory.Grow(t.Strings, int(count)); err != nil {
		return t, err
	}
	err = r.eachOfInput(func(number protowire.Number, content []byte) error {
		if number == 1 {
			t.Strings = append(t.Strings, memory.String(context)+memory.String(content))
		}
		return nil
	})
	return t, err
}

// eachOfInput visits the fields of the request's ExampleList or ExampleListWithContext. In both, field 1 is an example;
// the latter's field 2 is the context.
func (r OnExamples) eachOfInput(visit func(protowire.Number, []byte) error) error {
	var chosen protowire.Number
	visitList := func(kind protowire.Number, list []byte) error {
		switch {
		case kind > 2:
			return nil
		case chosen != 0 && chosen != kind:
			return wire.ErrMalformed
		}
		chosen = kind
		return EachPart(list, visit)
	}
	return EachPart(r.message, func(number protowire.Number, input []byte) error {
		if number != 2 {
			return nil
		}
		return EachPart(input, visitList)
	})
}
