package capi

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// MaxThreads bounds any count of threads that a user gives. TensorFlow ends the process when it cannot start one.
const MaxThreads = 4096

// Session is a graph and the session that runs it. Steps may run concurrently,
// but none during or after Close.
type Session struct {
	graph      cGraph
	session    cSession
	runOptions *cBuffer
	// timeoutMs is the timeout that the session's config sets for every step, or 0.
	timeoutMs int64
}

// NewSession starts a session on a graph. Every step takes the run options.
func (*TensorFlow) NewSession(def *tfpb.GraphDef, config *tfpb.ConfigProto, run *tfpb.RunOptions) (*Session, error) {
	return startSession(config, func(session *Session, options cOptions) (err error) {
		session.runOptions, err = newBuffer(run)
		if err != nil {
			return err
		}
		if err := session.graph.load(def); err != nil {
			return err
		}
		return check(func(s cStatus) { session.session = tf.NewSession(session.graph, options, s) })
	})
}

// LoadSavedModel starts a session on a SavedModel, and returns the signatures of the graph that it loaded.
func (*TensorFlow) LoadSavedModel(dir string, tags []string, config *tfpb.ConfigProto) (*Session, map[string]*tfpb.SignatureDef, error) {
	meta := &tfpb.MetaGraphDef{}
	session, err := startSession(config, func(session *Session, options cOptions) error {
		names, loaded := cStrings(tags), tf.NewBuffer()
		defer runtime.KeepAlive(names)
		defer tf.DeleteBuffer(loaded)
		var run *cBuffer // for the steps that restore the variables and fill the tables
		if isBeforeMain() {
			var err error
			if run, err = newBuffer(&tfpb.RunOptions{InterOpThreadPool: onCaller}); err != nil {
				return err
			}
			defer tf.DeleteBuffer(run)
		}
		err := check(func(s cStatus) {
			session.session = tf.LoadSessionFromSavedModel(options, run, dir, names, int32(len(names)), session.graph, loaded, s)
		})
		if err != nil {
			return err
		}
		return decodeSignatures(loaded.bytes(), meta)
	})
	return session, meta.GetSignatureDef(), err
}

func startSession(config *tfpb.ConfigProto, start func(*Session, cOptions) error) (*Session, error) {
	settings, err := proto.Marshal(config)
	if err != nil {
		return nil, err
	}
	options := tf.NewSessionOptions()
	defer tf.DeleteSessionOptions(options)
	if err := check(func(s cStatus) { tf.SetConfig(options, settings, len(settings), s) }); err != nil {
		return nil, err
	}
	session := &Session{graph: tf.NewGraph(), timeoutMs: decodeTimeout(settings)}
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

// RunOnCaller makes a loaded model's steps run their nodes one by one on the calling thread, without waking the session's
// threads. It does not affect a step with a timeout, or with nodes on a GPU. Call it once, before any step.
func (session *Session) RunOnCaller() (err error) {
	if session.timeoutMs == 0 {
		session.runOptions, err = newBuffer(&tfpb.RunOptions{InterOpThreadPool: onCaller})
	}
	return err
}

// Cancel stops the loops and waits of the running steps, and makes all later steps fail at once.
func (session *Session) Cancel() {
	_ = check(func(s cStatus) { tf.CloseSession(session.session, s) }) // closing a local session cannot fail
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

// Step is a choice of tensors to feed and to fetch, and of nodes to run for their effects.
type Step struct {
	session        *Session
	feeds, fetches []cOutput
	targets        []cOperation
	stop           Stop
}

// Step looks up tensors named as "node" or "node:index", and nodes.
func (session *Session) Step(feeds, fetches []string, targets ...string) (step *Step, err error) {
	step = &Step{session: session}
	step.feeds, err = session.graph.outputs(feeds)
	if err != nil {
		return nil, err
	}
	step.fetches, err = session.graph.outputs(fetches)
	if err != nil {
		return nil, err
	}
	for _, name := range targets {
		operation := tf.GraphOperationByName(session.graph, name)
		if operation == 0 {
			return nil, fmt.Errorf("the graph has no node %q", name)
		}
		step.targets = append(step.targets, operation)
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
	fed, err := step.Feed(inputs)
	if err != nil {
		return nil, err
	}
	return fed.Run(context.Background())
}

// FedStep is a step with its inputs in C memory. It must be run exactly once, which frees them.
type FedStep struct {
	step   *Step
	inputs []cTensor
}

// Feed copies the inputs, so that the step can outlast them.
func (step *Step) Feed(inputs []tensor.Tensor) (fed FedStep, err error) {
	if step.stop.Flag != "" {
		inputs = append(slices.Clip(inputs), raisedFlag)
	}
	fed = FedStep{step, make([]cTensor, len(inputs))}
	for i, input := range inputs {
		fed.inputs[i], err = newFeed(input)
		if err != nil {
			deleteAll(fed.inputs)
			return FedStep{}, err
		}
	}
	return fed, nil
}

// Run returns copies of the fetched tensors. When the context ends, the step stops only in the ways that StopBy has set,
// and may then fail with any error. A timeout or a trace replaces the session's run options.
func (fed FedStep) Run(ctx context.Context) (fetched []tensor.Tensor, err error) {
	defer deleteAll(fed.inputs)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if fed.step.stop.Flag != "" && ctx.Done() != nil {
		defer lowerAtEnd(ctx, fed.inputs[len(fed.inputs)-1])()
	}
	options, metadata := fed.step.session.runOptions, (*cBuffer)(nil)
	early := options == nil && isBeforeMain()
	if timeout, record := fed.step.timeoutMs(ctx), traceOf(ctx); timeout > 0 || record != nil || early {
		own := &tfpb.RunOptions{TimeoutInMs: timeout}
		if early && timeout == 0 && fed.step.session.timeoutMs == 0 { // a step on the caller's thread cannot time out
			own.InterOpThreadPool = onCaller
		}
		if record != nil {
			own.TraceLevel, metadata = tfpb.RunOptions_SOFTWARE_TRACE, tf.NewBuffer()
			defer func() { err = cmp.Or(err, metadata.take(record)) }()
		}
		options, err = newBuffer(own)
		if err != nil {
			return nil, err
		}
		defer tf.DeleteBuffer(options)
	}
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	outputs, err := fed.step.run(fed.inputs, options, metadata, s)
	if err != nil {
		return nil, err
	}
	defer deleteAll(outputs)
	return readAll(outputs)
}

// run returns owned tensors.
func (step *Step) run(inputs []cTensor, options, metadata *cBuffer, s cStatus) ([]cTensor, error) {
	if len(inputs) != len(step.feeds) {
		return nil, Errorf(InvalidArgument, "got %d inputs, but need %d", len(inputs), len(step.feeds))
	}
	outputs := make([]cTensor, len(step.fetches))
	tf.SessionRun(step.session.session, options, step.feeds, inputs, int32(len(inputs)),
		step.fetches, outputs, int32(len(outputs)), step.targets, int32(len(step.targets)), metadata, s)
	abortedSteps.release()
	if err := s.err(); err != nil {
		deleteAll(outputs)
		return nil, err
	}
	return outputs, nil
}
