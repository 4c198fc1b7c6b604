package soak

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	tf "github.com/wamuir/graft/tensorflow"
	"github.com/wamuir/graft/tensorflow/op"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops/tfop"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
)

// binding is a client that calls through graft.
type binding struct {
	workload
	fixtures    map[string]*fixtures.Case
	badRequests []func() error
}

func newBinding(t *testing.T, w workload) client {
	b := &binding{workload: w, fixtures: map[string]*fixtures.Case{}}
	for name := range w.opCalls {
		var err error
		b.fixtures[name], err = fixtures.Read("../fixtures/" + name)
		require.NoError(t, err)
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
		b.badRequests = append(b.badRequests, func() error {
			_, err := session.Run(map[tf.Output]*tf.Tensor{parents: tensor}, []tf.Output{beams}, nil)
			if err == nil || !strings.Contains(err.Error(), cause) {
				return errors.Join(fmt.Errorf("a bad %s was not refused as such", cause), err)
			}
			return nil
		})
	}
	return b
}

// provide gives a fixture its ops, and returns the folder to load it from.
func (b *binding) provide(fixture *fixtures.Case) (string, error) {
	if !b.hasTokenizers {
		_, err := loader.RegisterAll(loader.WithMode(b.mode))
		return fixture.Model, err
	}
	prepared, err := savedmodel.Prepare(context.Background(), fixture.Model, loader.WithMode(b.mode))
	if err != nil {
		return "", err
	}
	return prepared.Dir, nil
}

func (b *binding) load(name string) (model, error) {
	dir, err := b.provide(b.fixtures[name])
	if err != nil {
		return model{}, err
	}
	loaded, err := tf.LoadSavedModel(dir, []string{"serve"}, nil)
	if err != nil {
		return model{}, err
	}
	check := func() error {
		_, err := b.fixtures[name].Check(loaded)
		return err
	}
	return model{check: check, fail: b.badRequest, close: loaded.Session.Close}, nil
}

func (b *binding) badRequest(i int) error { return b.badRequests[i%len(b.badRequests)]() }

func (*binding) callsAtOnce() int { return callers }

func (*binding) warmedUp() {}

func (*binding) finish(*testing.T) {}
