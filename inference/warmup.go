package inference

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/warmup"
)

const (
	// stepLimit is how long loading waits for one step of the warm-up. It has room for XLA to compile a large model.
	stepLimit = time.Minute
	// loopLimit is the wait for a signature with a loop, which on made-up inputs may never end. Its first turns warm it
	// up.
	loopLimit = time.Second
	// Warm-up starts no more signatures after this many, or this long. A model may have hundreds, of which a service calls
	// a few.
	mostWarmed, warmingTime = 32, 5 * time.Second
	// mostFailures ends a replay, since TensorFlow logs each failure.
	mostFailures = 10
)

// warmUp has TensorFlow do now what it would do at a first call. It cannot fail: the model works without it.
func (m *Model) warmUp(ctx context.Context, opts *Options) {
	replayed, failures := m.replay(ctx)
	if len(failures) > 0 {
		m.warnOfReplay(ctx, opts, failures)
	}
	if replayed == 0 || len(failures) > 0 {
		m.warmSignatures(ctx)
	}
}

// replay runs the model's own warm-up requests. Its author chose them, so they may change its state, as in TensorFlow Serving.
func (m *Model) replay(ctx context.Context) (replayed int, failures []error) {
	for request, err := range m.session.WarmUpRequests() {
		if err == nil && ctx.Err() == nil {
			err = m.replayOne(ctx, request)
		}
		switch {
		case ctx.Err() != nil:
			return replayed, failures
		case err == nil:
			replayed++
		case isContextError(err):
			return replayed, append(failures, fmt.Errorf("record %d: it did not end within %v", request.Record, stepLimit))
		case request.Record == 0:
			failures = append(failures, err)
		default:
			failures = append(failures, fmt.Errorf("record %d: %w", request.Record, err))
		}
		if len(failures) == mostFailures {
			break
		}
	}
	return replayed, failures
}

func (m *Model) replayOne(ctx context.Context, request warmup.Request) error {
	e, err := m.find(request.Signature)
	if err != nil {
		return err
	}
	inputs := map[string]Tensor{}
	for name, input := range request.Inputs {
		inputs[name] = Tensor{value: tensor.Value{Elements: input}, forServing: true}
	}
	return m.rehearse(ctx, stepLimit, e, inputs, request.Outputs...)
}

func (m *Model) warnOfReplay(ctx context.Context, opts *Options, failures []error) {
	cause, _, _ := strings.Cut(failures[0].Error(), "\nThe signature ")
	warning := abi.Warning{
		Code: abi.WarmUpFailed, Library: m.info.SourceDir,
		Message: fmt.Sprintf("cannot replay all of %s: %s", warmup.File, strings.ReplaceAll(cause, "\n", "; ")),
		Remedy:  "write the file again, as an uncompressed TFRecord file of PredictionLogs whose requests this model answers, or remove it",
	}
	if len(failures) > 1 {
		warning.Message += fmt.Sprintf(" (and at least %d more)", len(failures)-1)
	}
	if report := m.info.Report; report != nil {
		report.Warnings = append(slices.Clip(report.Warnings), warning)
	}
	// Only the logger is needed, which is set even if another setting is wrong.
	settings, _ := provide.NewSettings(opts.Loader...)
	provide.LogOnce(ctx, settings.Logger, []*abi.Warning{&warning})
}

// warmSignatures warms up a model without its own requests, the default signature first. It has TensorFlow plan each, and
// runs on made-up inputs those for which that is safe.
func (m *Model) warmSignatures(ctx context.Context) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(m.signatures)), m.cannotRun)
	if at := slices.Index(keys, signature.Default); at > 0 {
		keys = slices.Concat(keys[at:at+1], keys[:at], keys[at+1:])
	}
	start := time.Now()
	for _, key := range keys[:min(len(keys), mostWarmed)] {
		if ctx.Err() != nil || time.Since(start) > warmingTime {
			return
		}
		e := m.signatures[key]
		if m.await(ctx, stepLimit, e.usual.plan) != nil || !m.mayRehearse(e) {
			continue
		}
		if inputs, ok := e.sample(0); ok {
			_ = m.rehearse(ctx, e.rehearsalLimit(), e, inputs) // a good model may refuse made-up inputs
		}
	}
}

// rehearsalLimit is how long to wait for a signature on made-up inputs.
func (e *entry) rehearsalLimit() time.Duration {
	if e.effects.Loops {
		return loopLimit
	}
	return stepLimit
}

// cannotRun reports whether a signature is known to fail.
func (m *Model) cannotRun(key string) bool {
	return m.signatures[key].unusable != nil ||
		m.info.Report != nil && slices.ContainsFunc(m.info.Report.Warnings, func(w abi.Warning) bool { return slices.Contains(w.Signatures, key) })
}

// mayRehearse reports whether a signature can be run on made-up inputs without affecting later calls. Even drawing a
// random number does, as it advances a seeded generator. Custom ops other than ours rule it out too: they may have side
// effects, or crash on a senseless input.
func (m *Model) mayRehearse(e *entry) bool {
	if e.effects.Changes != "" || e.effects.Random || e.effects.Waits || e.effects.Gathers || m.info.Report == nil {
		return false
	}
	return !m.session.Runs(e.key, func(op string) bool {
		_, custom := m.info.Report.Op(op)
		ours := catalog.Lookup(op)
		return custom && (ours == nil || ours.Family == catalog.Private)
	})
}

// rehearse makes a call that neither the queue nor the counters see.
func (m *Model) rehearse(ctx context.Context, limit time.Duration, e *entry, inputs map[string]Tensor, outputs ...string) error {
	s, values, err := e.bind(inputs, outputs...)
	if err != nil {
		return err
	}
	return m.await(ctx, limit, func(ctx context.Context) error {
		_, err := s.run(ctx, values)
		return err
	})
}

// await runs work in the background, and waits until it is done, the limit passes or the context ends. Close waits for
// what still runs.
func (m *Model) await(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	done := make(chan error, 1)
	m.steps.Go(func() { done <- work(ctx) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// plan has TensorFlow optimise the step's graph and make its kernels, which is most of a first call's time, without
// running any op. To do so it feeds tensors of the wrong types: TensorFlow prepares and caches the step before it checks
// those.
func (s *step) plan(ctx context.Context) error {
	var feeds []tensor.Tensor
	for _, input := range s.inputs {
		for _, part := range input.Parts {
			// A signature may misstate an input's type, so use one that the graph is most unlikely to take.
			wrong := tensor.Tensor{Type: tfpb.DataType_DT_COMPLEX128, Shape: []int64{0}}
			if part.Type == wrong.Type {
				wrong.Type = tfpb.DataType_DT_UINT16
			}
			feeds = append(feeds, wrong)
		}
	}
	if s.work == nil || feeds == nil {
		return nil // with no input to be of the wrong type, TensorFlow would run the step
	}
	fed, err := s.feed(feeds)
	if err != nil {
		return err
	}
	if _, err := fed.Run(ctx); isContextError(err) {
		return err
	}
	return nil
}
