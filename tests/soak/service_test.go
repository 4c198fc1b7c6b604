package soak

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops/tfop"
	"github.com/opbridge-go/opbridge/tests/fixtures"
)

const callers = 64

// model is a fixture, loaded for the whole soak.
type model struct {
	*fixtures.Case
	loaded *tf.SavedModel
	// opCalls is how many custom ops one request runs.
	opCalls int64
}

// service is the workload.
type service struct {
	mode            loader.Mode
	models          []model
	badRequests     []func() error
	calls, refusals atomic.Int64
	loads           int
}

func load(fixture *fixtures.Case) (*tf.SavedModel, error) {
	return tf.LoadSavedModel(fixture.Model, []string{"serve"}, nil)
}

func newService(t *testing.T, mode loader.Mode) *service {
	s := &service{mode: mode}
	for _, m := range []struct {
		name    string
		opCalls int64
	}{{"mish", 1}, {"transformer", 2}, {"beam_search", 1}, {"control_flow", 5}} {
		fixture, err := fixtures.Read("../fixtures/" + m.name)
		require.NoError(t, err)
		loaded, err := load(fixture)
		require.NoError(t, err)
		s.models = append(s.models, model{fixture, loaded, m.opCalls})
	}

	scope := op.NewScope()
	parents := op.Placeholder(scope, tf.Int32)
	beams := tfop.GatherTree(scope, op.Const(scope.SubScope("ids"), [][][]int32{{{1, 2}}, {{3, 4}}}), parents,
		op.Const(scope.SubScope("lengths"), []int32{2}), op.Const(scope.SubScope("end"), int32(0)))
	graph, err := scope.Finalize()
	require.NoError(t, err)
	session, err := tf.NewSession(graph, nil)
	require.NoError(t, err)
	for cause, value := range map[string]any{"parent": [][][]int32{{{0, 0}}, {{0, 7}}}, "shape": []int32{1}} {
		tensor, err := tf.NewTensor(value)
		require.NoError(t, err)
		s.badRequests = append(s.badRequests, func() error {
			_, err := session.Run(map[tf.Output]*tf.Tensor{parents: tensor}, []tf.Output{beams}, nil)
			if err == nil || !strings.Contains(err.Error(), cause) {
				return errors.Join(fmt.Errorf("a bad %s was not refused as such", cause), err)
			}
			return nil
		})
	}
	return s
}

// round makes this many more op calls, while another goroutine loads and closes models.
func (s *service) round(calls, loads int) error {
	target := s.calls.Load() + int64(calls)
	errs := make([]error, callers+1)
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for i := caller; errs[caller] == nil && s.calls.Load() < target; i++ {
				errs[caller] = s.request(i)
			}
		})
	}
	group.Go(func() {
		for i := 0; errs[callers] == nil && i < loads; i++ {
			errs[callers] = s.reload()
		}
	})
	group.Wait()
	return errors.Join(errs...)
}

// request makes every eleventh request a bad one.
func (s *service) request(i int) error {
	if i%11 == 0 {
		s.refusals.Add(1)
		return s.badRequests[i%len(s.badRequests)]()
	}
	m := s.models[i%len(s.models)]
	s.calls.Add(m.opCalls)
	_, err := m.Check(m.loaded)
	return err
}

// reload takes the next model through its whole life, as a service that swaps versions does.
func (s *service) reload() error {
	m := s.models[s.loads%len(s.models)]
	s.loads++
	if _, err := loader.RegisterAll(loader.WithMode(s.mode)); err != nil {
		return err
	}
	loaded, err := load(m.Case)
	if err != nil {
		return err
	}
	_, err = m.Check(loaded)
	return errors.Join(err, loaded.Session.Close())
}
