package prepare

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/fuse"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/store"
	"github.com/opbridge-go/opbridge/internal/model/weights"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/heap"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// thisFile also decides what a copy contains, and model.CodeDigest, a layer below, cannot cover it.
//
//go:embed rewrite.go
var thisFile string

// Fusion is what optimising did, as in loader.Fusion.
type Fusion struct {
	Fused   map[string]int
	Unfused []fuse.Unfused
	Skipped string
}

// rewrite makes or finds the rewritten copy that the plan calls for, if any, and points Dir at it.
func (m *Model) rewrite(ctx context.Context, files *snapshot.View) {
	planned := *m.Provided.Plan
	held, result, err := m.findOrMakeCopy(ctx, files, &planned)
	// If the optimised copy failed, as for lack of room, try without optimising: the model may need the other rewrites to
	// run at all.
	if err != nil && planned.Passes.Fuse {
		m.Fusion.Skipped, planned.Passes.Fuse = "no copy of the model could be made: "+files.Outcome(err).Error(), false
		held, result, err = m.findOrMakeCopy(ctx, files, &planned)
	}
	if err != nil {
		m.doWithoutCopy(files.Outcome(err))
		return
	}
	if planned.Passes.Fuse {
		m.Fusion.Fused, m.Fusion.Unfused = result.Fused, result.Unfused
	}
	if m.Rewrites = rewritesOf(&planned, result); len(m.Rewrites) > 0 {
		m.copy, m.Dir, m.flag, m.mostlyFused = held, held.Dir, result.Flag, result.MostlyFused
	} else if held != nil {
		held.Close()
	}
}

func (m *Model) doWithoutCopy(cause error) {
	if warning, fatal := plan.WithoutCopy(m.Survey, m.Provided.Rewrites, cause); fatal {
		m.Problems = append(m.Problems, warning)
	} else if warning != nil {
		m.Warnings = append(m.Warnings, warning)
	}
}

// rewritesOf returns a plan's rewrites, and those that are known only once its passes have run.
func rewritesOf(planned *plan.Plan, result pass.Result) []plan.Rewrite {
	rewrites := slices.Clip(planned.Rewrites)
	if len(result.Fused) > 0 {
		rewrites = append(rewrites, plan.Rewrite{
			Ops: slices.Sorted(maps.Keys(result.Fused)), Change: "fused stock ops", Reason: "the caller asked for optimisation", Optional: true,
		})
	}
	if result.Joined > 0 {
		rewrites = append(rewrites, plan.JoinedTokenizers())
	}
	if result.Flag.Tensor != "" {
		rewrites = append(rewrites, plan.Rewrite{
			Change: "gave the loops a flag to check", Reason: "TensorFlow does not notice that a call is cancelled", Optional: true,
		})
	}
	return rewrites
}

// findOrMakeCopy returns the stored copy for a plan, and runs the passes to make one if there is none. The passes' result
// is stored as the copy's notes. If they change nothing, only the notes are stored; if even that fails, the copy is nil,
// with no error.
func (m *Model) findOrMakeCopy(ctx context.Context, files *snapshot.View, planned *plan.Plan) (held *store.Copy, result pass.Result, err error) {
	if len(planned.Rewrites) == 0 && !planned.Passes.Fuse && !planned.Passes.StopFlag {
		return nil, result, nil
	}
	recipe, err := planned.Passes.Recipe(m.Survey.Needs)
	if err != nil {
		return nil, result, err
	}
	// The copy also depends on the runtime's version, as that defines the ops that passes add, and on whether it may hold
	// only notes.
	recipe = fmt.Appendf(recipe, "%s %q %t %s", m.Provided.Runtime.Version, m.Tags, len(planned.Rewrites) == 0, thisFile)
	key, err := store.NewKey(ctx, files, recipe)
	if err != nil {
		return nil, result, err
	}
	// A dump of the passes needs them to run, even if a copy exists.
	if !strings.Contains(pass.Setting(), "dump=") {
		held = key.Find()
	}
	if held != nil {
		err = json.Unmarshal(held.Notes, &result)
		if err != nil {
			held.Close()
		}
		return held, result, err
	}

	var content store.Content
	if len(planned.Passes.Passes()) > 0 {
		content, result, err = m.rewritten(ctx, files, planned.Passes)
	}
	if err == nil {
		content.Notes, err = json.Marshal(result)
	}
	if err != nil {
		return nil, result, err
	}
	content.OnlyNotes = len(rewritesOf(planned, result)) == 0
	held, err = key.Put(ctx, content)
	if content.OnlyNotes {
		err = nil
	}
	return held, result, err
}

// rewritten returns what the passes make of the model.
func (m *Model) rewritten(ctx context.Context, files *snapshot.View, job pass.Job) (content store.Content, result pass.Result, err error) {
	file, err := modelfile.Read(files.Path(files.Graph), true)
	if err != nil {
		return content, result, err
	}
	meta, err := choose(files, file, m.Tags)
	if err == nil {
		result, err = runPasses(ctx, job, files, graph.New(meta))
	}
	if err != nil {
		return content, result, err
	}
	if result.Weights.Changed() {
		file.Model.MetaGraphs = []*tfpb.MetaGraphDef{meta} // the new checkpoint is for this graph alone
	}
	content, err = contentOf(ctx, file, result)
	return content, result, err
}

// runPasses runs a job with the model's assets, and its checkpoint if the job needs that. The checkpoint's reader keeps no
// file open, so it needs no Close, and works for as long as files is open.
func runPasses(ctx context.Context, job pass.Job, files *snapshot.View, g *graph.Graph) (result pass.Result, err error) {
	if (job.Fuse || job.Unpack) && hasCheckpoint(files.Snapshot) {
		if job.Saved, err = checkpoint.Open(files.Path(modelfile.Checkpoint)); err != nil {
			return result, err
		}
	}
	job.Assets = assetsOf(files)
	return job.Run(ctx, g)
}

// contentOf returns a rewritten model, given the result for each of its graphs.
func contentOf(ctx context.Context, file *modelfile.File, results ...pass.Result) (content store.Content, err error) {
	var sets []*weights.Set
	content.Assets = map[string][]byte{}
	for _, result := range results {
		sets, content.Dropped = append(sets, result.Weights), append(content.Dropped, result.Forests.Dropped...)
		maps.Copy(content.Assets, result.Forests.Added)
	}
	if slices.ContainsFunc(sets, (*weights.Set).Changed) {
		content.Weights = func(prefix string) error {
			defer heap.ReleaseGarbage() // which is several times the largest tensor
			return weights.Write(ctx, prefix, sets...)
		}
	}
	content.Graph, err = file.Encode()
	return content, err
}
