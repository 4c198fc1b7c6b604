package versions

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
	"github.com/opbridge-go/opbridge/serving/tfserving"
	"github.com/opbridge-go/opbridge/tests/internal/served"
)

// It also shows that our protos can share a program with graft's, which have TensorFlow's names.
func TestRolloutsUnderLoadLoseNoRequest(t *testing.T) {
	dir := base(t, 1)
	w := watch(t, serving.Options{}, serving.Model{Path: dir})
	server, _ := served.Mount(t, w.Set, tfserving.Options{})

	overGRPC := func() (got answer, err error) {
		response := &servingpb.PredictResponse{}
		if err := server.Call(t.Context(), "Predict", &servingpb.PredictRequest{ModelSpec: &servingpb.ModelSpec{Name: "m"}}, response); err != nil {
			return got, err
		}
		for i, part := range parts {
			got[i] = response.GetOutputs()[part].GetFloatVal()[0]
		}
		if named := response.GetModelSpec().GetVersion().GetValue(); got != whole(int(named)) {
			err = fmt.Errorf("an answer of %v names version %d", got, named)
		}
		return got, err
	}
	overREST := func() (answer, error) {
		var reply struct {
			Outputs struct{ Graph, Weight, Asset float32 }
		}
		status, text, err := server.Send("/v1/models/m:predict", `{"inputs": {}}`)
		if err != nil || status != 200 || json.Unmarshal([]byte(text), &reply) != nil {
			return answer{}, fmt.Errorf("%d %s: %w", status, text, err)
		}
		return answer{reply.Outputs.Graph, reply.Outputs.Weight, reply.Outputs.Asset}, nil
	}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	var newest [4]atomic.Int64
	for i := range newest {
		ask := []func() (answer, error){overGRPC, overREST}[i%2]
		clients.Go(func() {
			for ctx.Err() == nil {
				got, err := ask()
				if err != nil || !got.isWhole() || int64(got[0]) < newest[i].Load() {
					t.Errorf("after version %d came %v: %v", newest[i].Load(), got, err)
					return
				}
				newest[i].Store(int64(got[0]))
			}
		})
	}
	allGet := func(version int) func() bool {
		return func() bool {
			for i := range newest {
				if newest[i].Load() != int64(version) {
					return t.Failed()
				}
			}
			return true
		}
	}

	random, ways, good := rand.New(rand.NewPCG(1, 2)), slices.Sorted(maps.Keys(damages)), 1
	rollouts := 50
	if testing.Short() {
		rollouts = 2 * len(ways) // each damage once
	}
	for version := 2; version <= 1+rollouts && !t.Failed(); version++ {
		if version%2 == 0 {
			kind{rewritten: version%4 == 0}.write(t, version, dir, fmt.Sprint(version))
		} else {
			damaged(t, version, ways[version/2%len(ways)], dir)
			served.Await(t, w, func() bool { return strings.HasPrefix(w.String(), fmt.Sprint(version, " END!")) })
			require.True(t, allGet(good)())
			if random.IntN(2) == 0 {
				continue // it stays broken
			}
			mend(t, version, dir)
		}
		served.Await(t, w, allGet(version))
		require.NoError(t, os.RemoveAll(fmt.Sprint(dir, "/", good)))
		good = version
	}
}
