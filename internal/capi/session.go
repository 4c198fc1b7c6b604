package capi

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Session is a graph and the session that runs it. Steps may run concurrently,
// but none during or after Close.
type Session struct {
	graph      cGraph
	session    cSession
	runOptions *cBuffer
}

// NewSession starts a session on a graph. Every step takes the run options.
func (*Runtime) NewSession(def *tfpb.GraphDef, config *tfpb.ConfigProto, run *tfpb.RunOptions) (*Session, error) {
	return startSession(func(session *Session, options cOptions) error {
		settings, err := proto.Marshal(config)
		if err != nil {
			return err
		}
		if err := check(func(s cStatus) { tf.SetConfig(options, settings, len(settings), s) }); err != nil {
			return err
		}
		if session.runOptions, err = newBuffer(run); err != nil {
			return err
		}
		if err := session.graph.load(def); err != nil {
			return err
		}
		return check(func(s cStatus) { session.session = tf.NewSession(session.graph, options, s) })
	})
}

// LoadSavedModel starts a session on a SavedModel, with default settings.
func (*Runtime) LoadSavedModel(dir string, tags []string) (*Session, error) {
	return startSession(func(session *Session, options cOptions) error {
		names := cStrings(tags)
		defer runtime.KeepAlive(names)
		return check(func(s cStatus) {
			session.session = tf.LoadSessionFromSavedModel(options, nil, dir, names, int32(len(names)), session.graph, nil, s)
		})
	})
}

func startSession(start func(*Session, cOptions) error) (*Session, error) {
	session, options := &Session{graph: tf.NewGraph()}, tf.NewSessionOptions()
	defer tf.DeleteSessionOptions(options)
	if err := start(session, options); err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

func (g cGraph) load(def *tfpb.GraphDef) error {
	buffer, err := newBuffer(def)
	if err != nil {
		return err
	}
	defer tf.DeleteBuffer(buffer)
	options := tf.NewImportGraphDefOptions()
	defer tf.DeleteImportGraphDefOptions(options)
	return check(func(s cStatus) { tf.GraphImportGraphDef(g, buffer, options, s) })
}

// Close frees the session. It can be repeated.
func (session *Session) Close() {
	if session.session != 0 {
		// A local session has nothing to flush, and is freed whatever the status.
		_ = check(func(s cStatus) {
			tf.CloseSession(session.session, s)
			tf.DeleteSession(session.session, s)
		})
	}
	if session.runOptions != nil {
		tf.DeleteBuffer(session.runOptions)
	}
	if session.graph != 0 {
		tf.DeleteGraph(session.graph)
	}
	*session = Session{}
}

// Step is a choice of tensors to feed and to fetch.
type Step struct {
	session        *Session
	feeds, fetches []cOutput
}

// Step looks up tensors named as "node" or "node:index".
func (session *Session) Step(feeds, fetches []string) (step *Step, err error) {
	step = &Step{session: session}
	if step.feeds, err = session.graph.outputs(feeds); err != nil {
		return nil, err
	}
	if step.fetches, err = session.graph.outputs(fetches); err != nil {
		return nil, err
	}
	return step, nil
}

func (g cGraph) outputs(names []string) ([]cOutput, error) {
	outputs := make([]cOutput, len(names))
	for i, name := range names {
		node, number, numbered := strings.Cut(name, ":")
		if !numbered {
			number = "0"
		}
		index, err := strconv.ParseUint(number, 10, 31)
		operation := tf.GraphOperationByName(g, node)
		if err != nil || operation == 0 || int32(index) >= tf.OperationNumOutputs(operation) {
			return nil, fmt.Errorf("the graph has no tensor %q", name)
		}
		outputs[i] = cOutput{operation, int32(index)}
	}
	return outputs, nil
}

// Run feeds copies of the inputs, and returns copies of the fetched tensors.
func (step *Step) Run(inputs []tensor.Tensor) ([]tensor.Tensor, error) {
	feeds := make([]cTensor, len(inputs))
	for i, input := range inputs {
		feed, release, err := newFeed(input)
		if err != nil {
			return nil, err
		}
		defer release()
		feeds[i] = feed
	}
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	outputs, err := step.run(feeds, s)
	if err != nil {
		return nil, err
	}
	defer deleteAll(outputs)
	return readAll(outputs)
}

// run returns owned tensors.
func (step *Step) run(inputs []cTensor, s cStatus) ([]cTensor, error) {
	if len(inputs) != len(step.feeds) {
		return nil, Errorf(InvalidArgument, "got %d inputs, but need %d", len(inputs), len(step.feeds))
	}
	outputs := make([]cTensor, len(step.fetches))
	tf.SessionRun(step.session.session, step.session.runOptions, step.feeds, inputs, int32(len(inputs)),
		step.fetches, outputs, int32(len(outputs)), 0, 0, nil, s)
	if err := s.err(); err != nil {
		deleteAll(outputs)
		return nil, err
	}
	return outputs, nil
}
