package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/store"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
)

// Export is a request for a whole copy of a model, in a folder of the user's choice.
type Export struct {
	// Path is as for Open.
	Path, Out string
	// Overwrite lets the copy replace a SavedModel at Out.
	Overwrite bool
}

// Exported is what was written.
type Exported struct {
	Dir string
	// Result is that of the passes, over all the graphs.
	pass.Result
	// Mends lists what package mend changed.
	Mends []plan.Rewrite
	// Kept counts the nodes of each custom op that a conversion left.
	Kept map[string]int
	// DroppedJIT says that a conversion took jit_compile off.
	DroppedJIT bool
}

// ErrNotComposable is wrapped by Convert's error for a model with custom ops that have no composition.
var ErrNotComposable = errors.New("cannot be composed from stock ops")

// Convert replaces the ops that have compositions. It refuses a model with other custom ops, unless told to keep them.
func (e Export) Convert(ctx context.Context, keepOthers bool) (*Exported, error) {
	return e.run(ctx, "convert", func(done *Exported, g *graph.Graph, unknownForest string) (*pass.Job, error) {
		survey := &plan.Model{Needs: needs.OfAll(g), UnknownForest: unknownForest}
		planned, err := provide.PlanConversion(ctx, survey)
		if err != nil {
			return nil, err
		}
		if len(planned.Kept) > 0 && !keepOthers {
			refusal := escape.Errorf("%s %w; serve the model through opbridge's loader, or convert the other ops with --keep-other-ops",
				strings.Join(planned.Kept, ", "), ErrNotComposable)
			if unknownForest != "" {
				refusal = fmt.Errorf("%s. So %w", unknownForest, refusal)
			}
			return nil, refusal
		}
		for _, name := range planned.Kept {
			done.Kept[name] += survey.Ops[name]
		}
		done.DroppedJIT = done.DroppedJIT || planned.Passes.Uncompile
		return &planned.Passes, nil
	})
}

// Optimize folds the weights and fuses stock ops. It needs no runtime.
func (e Export) Optimize(ctx context.Context) (*Exported, error) {
	return e.run(ctx, "optimize", func(*Exported, *graph.Graph, string) (*pass.Job, error) { return plan.Optimize(), nil })
}

// planner returns the passes for one graph, and notes in done what it has decided.
type planner func(done *Exported, g *graph.Graph, unknownForest string) (*pass.Job, error)

// run writes one whole version of the model. The verb is for errors.
func (e Export) run(ctx context.Context, verb string, planFor planner) (done *Exported, err error) {
	err = snapshot.Retry(func() error {
		files, err := snapshot.Take(ctx, e.Path, snapshot.Everything)
		if err != nil {
			return err
		}
		defer files.Close()
		done = &Exported{Result: pass.Result{Replaced: map[string]int{}, Fused: map[string]int{}}, Kept: map[string]int{}}
		target, content, err := e.rewrite(ctx, files, planFor, done)
		if err := files.Outcome(cmp.Or(ctx.Err(), err)); err != nil {
			return fmt.Errorf("cannot %s %s: %w", verb, files.File(), err)
		}
		done.Dir = target.Dir
		return target.Write(ctx, files, content)
	})
	if err != nil {
		return nil, err
	}
	return done, nil
}

// rewrite checks the model and the target, runs the passes, and returns the new content to write.
func (e Export) rewrite(ctx context.Context, files *snapshot.View, planFor planner, done *Exported) (_ *store.Target, content store.Content, _ error) {
	file, err := modelfile.Read(files.Path(files.Graph), true)
	if err != nil {
		return nil, content, err
	}
	if file.Frozen {
		return nil, content, errors.New("it is a frozen graph, not a SavedModel")
	}
	target, err := store.NewTarget(files.Dir, e.Out, e.Overwrite)
	if err != nil {
		return nil, content, err
	}
	var graphs []*graph.Graph
	var asked []weightsAsked
	for _, meta := range file.Model.GetMetaGraphs() {
		g := graph.New(meta)
		done.Mends = append(done.Mends, mended(g)...)
		if err := checkPresence(files, g); err != nil {
			return nil, content, err
		}
		graphs, asked = append(graphs, g), append(asked, weightsOf(g))
	}
	if problem := checkWeights(ctx, files, asked...); problem != nil {
		return nil, content, problem
	}
	var results []pass.Result
	for _, g := range graphs {
		damage, unknownForest, err := checkForests(ctx, files, g)
		if damage != nil {
			return nil, content, damage
		} else if err != nil {
			return nil, content, err
		}
		job, err := planFor(done, g, unknownForest)
		if err != nil {
			return nil, content, err
		}
		result, err := runPasses(ctx, *job, files, g)
		if err != nil {
			return nil, content, err
		}
		done.add(result)
		results = append(results, result)
	}
	content, err = contentOf(ctx, file, results...)
	return target, content, err
}

func (done *Exported) add(result pass.Result) {
	for op, count := range result.Replaced {
		done.Replaced[op] += count
	}
	for op, count := range result.Fused {
		done.Fused[op] += count
	}
	done.Unfused = append(done.Unfused, result.Unfused...)
}
