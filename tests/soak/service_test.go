package soak

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/loader"
)

const callers = 64

// client is a way to load and call models.
type client interface {
	load(fixture string) (model, error)
	// callsAtOnce is how many of its calls may be inside TensorFlow at a time.
	callsAtOnce() int
	// warmedUp is called when the measuring starts.
	warmedUp()
	// finish prints and checks the client's own figures.
	finish(t *testing.T)
}

// model is a loaded fixture.
type model struct {
	// check calls it and compares the answer.
	check func() error
	// fail returns an error unless its bad requests are refused for the right cause. It is told how many came before.
	fail  func(i int) error
	close func() error
}

// workload is what a service runs.
type workload struct {
	name      string
	newClient func(*testing.T, workload) client
	mode      loader.Mode
	// opCalls holds, by fixture, how many custom ops one request runs.
	opCalls       map[string]int64
	hasTokenizers bool
}

var (
	addonsModels = map[string]int64{"mish": 1, "transformer": 2, "beam_search": 1, "control_flow": 5}
	tokenizers   = map[string]int64{"bert_tokenizer": 1, "fast_wordpiece": 1, "sentence_piece": 2}
)

func allModels() map[string]int64 {
	all := maps.Clone(addonsModels)
	maps.Copy(all, tokenizers)
	all["transformer"+batched] = all["transformer"]
	return all
}

var workloads = []workload{
	{"native", newBinding, loader.Native, addonsModels, false},
	{"fallback", newBinding, loader.Fallback, addonsModels, false},
	{"tokenizers", newBinding, loader.Native, tokenizers, true},
	// On the fallback, an abandoned call has Go code and inner sessions still running.
	{"inference", newImpatient, loader.Fallback, allModels(), true},
}

// service runs a workload.
type service struct {
	workload
	client
	// models holds one for each of names, loaded for the whole soak.
	names           []string
	models          []model
	calls, refusals atomic.Int64
	loads           int
}

func newService(t *testing.T, w workload) *service {
	s := &service{workload: w, client: w.newClient(t, w), names: slices.Sorted(maps.Keys(w.opCalls))}
	for _, name := range s.names {
		loaded, err := s.load(name)
		require.NoError(t, err)
		s.models = append(s.models, loaded)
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
		count := int(s.refusals.Add(1))
		return s.models[count%len(s.models)].fail(count)
	}
	i %= len(s.models)
	s.calls.Add(s.opCalls[s.names[i]])
	return s.models[i].check()
}

// reload takes the next model through its whole life, as a service that swaps versions does.
func (s *service) reload() error {
	loaded, err := s.load(s.names[s.loads%len(s.names)])
	if err != nil {
		return err
	}
	s.loads++
	return errors.Join(loaded.check(), loaded.close())
}
