// Package warmup reads the requests with which TensorFlow Serving warms up a model.
package warmup

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// File is where a model has them: a TFRecord file, with a PredictionLog in each record.
const File = "assets.extra/tf_serving_warmup_requests"

const (
	// maxRecords is TensorFlow Serving's limit.
	maxRecords = 1000
	// maxTasks bounds the calls of one record.
	maxTasks = 100
	// maxInputBytes bounds a request's inputs, which repeating a value or a context can make far larger than its record.
	maxInputBytes = 256 << 20
)

// ExamplesInput is the name of the input that classifying and regressing feed.
const ExamplesInput = "inputs"

// Request is one call of a model.
type Request struct {
	// Record counts from 1.
	Record int
	// Signature is "" for the default one.
	Signature string
	Inputs    map[string]tensor.Tensor
	// Outputs is empty for all.
	Outputs []string
}

// Read yields the requests of a file, and an error for each record that gives none.
// It ends where the file is too damaged to find the next record.
func Read(file io.Reader) iter.Seq2[Request, error] {
	return func(yield func(Request, error) bool) {
		for number := 1; ; number++ {
			record, err := readRecord(file)
			if err == nil && number > maxRecords {
				err = fmt.Errorf("a file can have only %d", maxRecords)
			}
			if errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(Request{Record: number}, err)
				return
			}
			requests, err := decode(record)
			if err != nil && !yield(Request{Record: number}, err) {
				return
			}
			for _, request := range requests {
				if request.Record = number; !yield(request, nil) {
					return
				}
			}
		}
	}
}

func decode(record []byte) ([]Request, error) {
	log := &tfpb.PredictionLog{}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: 100}).Unmarshal(record, log); err != nil {
		return nil, errors.New("it is no PredictionLog")
	}
	switch log := log.GetLogType().(type) {
	case *tfpb.PredictionLog_PredictLog_:
		return predict(log.PredictLog.GetRequest())
	case *tfpb.PredictionLog_ClassifyLog:
		return onExamples(log.ClassifyLog.GetRequest().GetInput(), log.ClassifyLog.GetRequest().GetModelSpec())
	case *tfpb.PredictionLog_RegressLog:
		return onExamples(log.RegressLog.GetRequest().GetInput(), log.RegressLog.GetRequest().GetModelSpec())
	case *tfpb.PredictionLog_MultiInferenceLog_:
		var specs []*tfpb.ModelSpec
		for _, task := range log.MultiInferenceLog.GetRequest().GetTasks() {
			specs = append(specs, task.GetModelSpec())
		}
		return onExamples(log.MultiInferenceLog.GetRequest().GetInput(), specs...)
	}
	return nil, errors.New("it is no log of a predict, classify, regress or multi-inference request")
}

var errTooLarge = fmt.Errorf("its inputs take over %d MiB", maxInputBytes>>20)

func predict(request *tfpb.PredictRequest) ([]Request, error) {
	inputs, size := map[string]tensor.Tensor{}, 0
	for name, value := range request.GetInputs() {
		input, err := tensor.FromProto(value)
		if err != nil {
			return nil, fmt.Errorf("input %.80q: %w", name, err)
		}
		size += len(input.Data)
		for _, s := range input.Strings {
			size += tensor.StringBytes + len(s)
		}
		if size > maxInputBytes {
			return nil, errTooLarge
		}
		inputs[name] = input
	}
	return []Request{{Signature: request.GetModelSpec().GetSignatureName(), Inputs: inputs, Outputs: request.GetOutputFilter()}}, nil
}

func onExamples(input *tfpb.Input, specs ...*tfpb.ModelSpec) (requests []Request, err error) {
	if len(specs) == 0 || len(specs) > maxTasks {
		return nil, fmt.Errorf("it has %d tasks, not 1 to %d", len(specs), maxTasks)
	}
	examples, err := serialized(input)
	if err != nil {
		return nil, err
	}
	for _, spec := range specs {
		requests = append(requests, Request{Signature: spec.GetSignatureName(), Inputs: map[string]tensor.Tensor{ExamplesInput: examples}})
	}
	return requests, nil
}

// serialized puts any context ahead of each example. To a parser that merges the two, and the example's features win.
func serialized(input *tfpb.Input) (tensor.Tensor, error) {
	examples, context := input.GetExampleList().GetExamples(), []byte(nil)
	if list := input.GetExampleListWithContext(); list != nil {
		examples, context = list.GetExamples(), list.GetContext()
	}
	switch {
	case len(examples) == 0:
		return tensor.Tensor{}, errors.New("it has no examples")
	case len(examples)*(tensor.StringBytes+len(context)) > maxInputBytes:
		return tensor.Tensor{}, errTooLarge
	}
	t := tensor.Tensor{Type: tfpb.DataType_DT_STRING, Shape: []int64{int64(len(examples))}}
	for _, example := range examples {
		t.Strings = append(t.Strings, string(context)+string(example))
	}
	return t, nil
}
