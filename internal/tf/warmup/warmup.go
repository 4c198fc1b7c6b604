// Package warmup reads the requests with which TensorFlow Serving warms up a model.
package warmup

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// File is where a model keeps its warm-up requests: a TFRecord file, with a PredictionLog in each record.
const File = "assets.extra/tf_serving_warmup_requests"

const (
	// maxRecords is TensorFlow Serving's limit.
	maxRecords = 1000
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

// The fields of a PredictionLog. Each holds a log, whose first field is the request.
const classifyLog, regressLog, multiInferenceLog, predictLog = 2, 3, 4, 6

func decode(record []byte) ([]Request, error) {
	var kind protowire.Number
	var request []byte
	err := servingwire.EachPart(record, func(number protowire.Number, log []byte) error {
		if number != classifyLog && number != regressLog && number != multiInferenceLog && number != predictLog {
			return nil
		}
		kind = number
		return servingwire.EachPart(log, func(number protowire.Number, content []byte) error {
			if number == 1 {
				request = content
			}
			return nil
		})
	})
	switch {
	case err != nil:
		return nil, errors.New("it is no PredictionLog")
	case kind == 0:
		return nil, errors.New("it is no log of a predict, classify, regress or multi-inference request")
	case kind == predictLog:
		return predict(request)
	case kind == multiInferenceLog:
		return onExamples(servingwire.ReadMultiInference(request))
	}
	return onExamples(servingwire.ReadOnExamples(request))
}

func withinLimit() servingwire.Charge {
	left := int64(maxInputBytes)
	return func(bytes int64) error {
		if left -= bytes; left < 0 {
			return fmt.Errorf("its inputs take over %d MiB", maxInputBytes>>20)
		}
		return nil
	}
}

func predict(message []byte) ([]Request, error) {
	request, err := servingwire.ReadPredict(message)
	if err != nil {
		return nil, err
	}
	inputs, charge := map[string]tensor.Tensor{}, withinLimit()
	for name, value := range request.Inputs {
		if inputs[name], err = servingwire.ReadTensor(value, charge); err != nil {
			return nil, fmt.Errorf("input %.80q: %w", name, err)
		}
	}
	return []Request{{Signature: request.Spec.Signature, Inputs: inputs, Outputs: request.Outputs}}, nil
}

func onExamples(request servingwire.OnExamples, err error) ([]Request, error) {
	if err != nil {
		return nil, err
	}
	examples, err := request.Examples(withinLimit())
	if err != nil {
		return nil, err
	}
	var requests []Request
	for _, task := range request.Tasks {
		requests = append(requests, Request{Signature: task.Spec.Signature, Inputs: map[string]tensor.Tensor{ExamplesInput: examples}})
	}
	return requests, nil
}
