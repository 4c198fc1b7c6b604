// Package pass rewrites a model's graph, function bodies included. A Job says which passes to run; package plan decides that.
package pass

import (
	"context"
	"io/fs"

	"github.com/opbridge-go/opbridge/internal/model/fuse"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/stopflag"
	"github.com/opbridge-go/opbridge/internal/model/weights"
	"github.com/opbridge-go/opbridge/internal/model/ydf"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/opdef"
)

// Name names a pass.
type Name string

// The passes.
const (
	Mend           Name = "mend"
	Uncompile      Name = "uncompile"
	Unpin          Name = "unpin"
	Defaults       Name = "defaults"
	JoinTokenizers Name = "join tokenizers"
	ReadForests    Name = "read forests"
	Splice         Name = "splice"
	StopFlag       Name = "stop flag"
	Separate       Name = "separate outputs"
)

// Job is what the passes are to do. With the zero value they do nothing.
type Job struct {
	// Stock gives the definitions of the ops that new nodes may have.
	Stock catalog.Stock `json:"-"`

	// Saved is the model's checkpoint, for Fuse and Unpack. It is nil if there is none, and must stay open until Result.Weights is written.
	Saved *checkpoint.Reader `json:"-"`
	// Assets holds the model's asset files, from which the pass ReadForests reads.
	Assets fs.FS `json:"-"`

	// Mend applies package mend.
	Mend bool
	// Uncompile removes jit_compile from every function except those in KeepCompiled, which must be sorted.
	Uncompile    bool
	KeepCompiled []string
	// Unpin clears the device of each node that is pinned to an absent GPU. GPUs is the number that are present.
	Unpin bool
	GPUs  int
	// Defaults holds, by op, the values to write where a node leaves an attribute out.
	Defaults map[string]opdef.Attrs
	// Fuse makes constants of variables, and replaces runs of stock ops with fused ones.
	Fuse bool
	// JoinTokenizers replaces each BertTokenizer with one kernel of ours. It suits only a graph that this process will run.
	JoinTokenizers bool
	// Splice holds, by op, the nodes to replace with their compositions.
	Splice map[string]Replacement
	// Unpack computes ahead of time the arithmetic on weights that splicing an optimised model's fused ops leaves behind.
	Unpack bool
	// KeepFaulty leaves a node that cannot be composed as it is, in place of failing.
	KeepFaulty bool
	// StopFlag has the signatures' loops check a flag, by which a caller can stop them.
	StopFlag bool
	// Separate lets a call fetch some of a signature's outputs without computing the others.
	Separate bool
}

// Result is what the passes did.
type Result struct {
	// Replaced counts the nodes of each op that were replaced.
	Replaced map[string]int
	// Fused counts the nodes of each fused op that were added, and Unfused lists the likely candidates that remain.
	Fused   map[string]int
	Unfused []fuse.Unfused
	// MostlyFused is what fused.Prevail says of the resulting graph.
	MostlyFused bool
	// Weights is what Fuse or Unpack made of the checkpoint.
	Weights *weights.Set `json:"-"`
	// Forests is how the assets must change, if the job reads forests.
	Forests ydf.Files `json:"-"`
	// Joined counts the tokenizers that JoinTokenizers replaced.
	Joined int
	// Flag describes the flag that StopFlag added.
	Flag stopflag.Flag
}

// run is one job at work on one graph.
type run struct {
	*Job
	Result
	ctx   context.Context
	graph *graph.Graph
	// unfused counts the nodes of each op before the fusions ran.
	unfused map[string]int
}

// passes lists the passes in the order in which they run.
var passes = []struct {
	name   Name
	wanted func(*Job) bool
	run    func(*run) error
}{
	{Mend, func(j *Job) bool { return j.Mend }, mendExport},
	{Uncompile, func(j *Job) bool { return j.Uncompile }, uncompile},
	{Unpin, func(j *Job) bool { return j.Unpin }, unpin},
	{Defaults, func(j *Job) bool { return len(j.Defaults) > 0 }, writeDefaults},
	{ReadForests, (*Job).readsForests, readForests},
	{Inline, fuses, inlineCalls},
	{Freeze, fuses, freeze},
	{FuseRecurrent, fuses, fusing(fuse.Recurrent)},
	{StateRanks, fuses, fusing(fuse.StateRanks)},
	{FuseActivations, fuses, fusing(fuse.Activations)},
	{FuseSwishes, fuses, fusing(fuse.Swishes)},
	{FuseConvolutions, fuses, fusing(fuse.Convolutions)},
	{FuseDense, fuses, fusing(fuse.Dense)},
	{FuseAttention, fuses, fusing(fuse.Attention)},
	{FuseLayerNorm, fuses, fusing(fuse.LayerNorm)},
	{FuseConstantDense, fuses, fusing(fuse.ConstantDense)},
	{FuseNeighbours, fuses, fusing(fuse.Neighbours)},
	{FuseAfterDense, fuses, fusing(fuse.AfterDense)},
	{FuseBetween, fuses, fusing(fuse.BetweenConvolutions)},
	{FuseSeparable, fuses, fusing(fuse.Separable)},
	{FuseEmbeddings, fuses, fusing(fuse.Embeddings)},
	{PackDense, fuses, fusing(fuse.PackDense)},
	{FuseCross, fuses, fusing(fuse.Cross)},
	{Settle, fuses, settle},
	{JoinTokenizers, func(j *Job) bool { return j.JoinTokenizers || j.Fuse }, joinTokenizers},
	{Splice, func(j *Job) bool { return len(j.Splice) > 0 }, splice},
	{Unpack, func(j *Job) bool { return j.Unpack }, unpack},
	{StopFlag, func(j *Job) bool { return j.StopFlag }, addStopFlag},
	{Separate, func(j *Job) bool { return j.Separate }, separateOutputs},
}

// constraints gives the reasons for that order. A test checks that passes obeys them.
var constraints = []struct {
	before, after Name
	why           string
}{
	{Mend, Uncompile, "the plan was made for the mended graph, in which more functions can run"},
	{Uncompile, Splice, "splicing asks which functions are still compiled"},
	{Defaults, Splice, "old defaults are not for the nodes that splicing adds"},
	{Mend, Inline, "mending reads the object graph, which inlining drops"},
	{Uncompile, Inline, "what is no longer compiled can be inlined and fused"},
	{Unpin, Freeze, "what no longer asks for a GPU can be frozen and fused"},
	{Inline, Freeze, "the restore's assignments must be in the main body to be removed"},
	{Freeze, FuseRecurrent, "a recurrent layer's weights must be constants"},
	{PackDense, FuseCross, "a cross layer is known by its packed product"},
	{FuseNeighbours, FuseEmbeddings, "shapes are proved through the stock lookups, and not through the fused ones"},
	{FuseRecurrent, FuseActivations, "a cell is read as stock ops"},
	{Freeze, FuseActivations, "patterns ask which tensors are constants"},
	{FuseNeighbours, Settle, "fusions leave arithmetic on constants"},
	{StateRanks, FuseDense, "a rank is stated by the checks that stock nodes make"},
	{FuseActivations, FuseNeighbours, "a dense layer takes on an activation that is one node"},
	{FuseDense, FuseNeighbours, "a dense layer's bias goes to the layer, not to what follows"},
	{FuseAttention, FuseNeighbours, "a dense layer takes on the merging of heads"},
	{FuseLayerNorm, FuseNeighbours, "layer norm takes on the residual before it"},
	{FuseActivations, FuseConvolutions, "a convolution takes on an activation that is one node"},
	{FuseSwishes, FuseConvolutions, "a convolution would take the 3 of a hard swish for a bias"},
	{FuseConvolutions, FuseNeighbours, "a convolution's bias goes to the convolution, not to what follows"},
	{FuseNeighbours, FuseBetween, "only the arithmetic that no layer takes on needs a node of its own"},
	{FuseBetween, FuseSeparable, "the other passes know the convolutions only one by one"},
	{FuseSeparable, Settle, "it leaves arithmetic on constants"},
	{FuseDense, FuseConstantDense, "a product between reshapes is fused with them"},
	{FuseConstantDense, FuseNeighbours, "a dense layer of rank 2 takes on its bias too"},
	{FuseNeighbours, FuseAfterDense, "batch norm is folded into the bias"},
	{FuseAfterDense, FuseBetween, "what a dense layer takes on needs no node of its own"},
	{FuseAfterDense, PackDense, "patterns know only the layer that is not packed"},
	{PackDense, Settle, "packing is arithmetic on constants"},
	{PackDense, Splice, "a composition keeps the error bounds of its op only as it is written"},
	{Inline, JoinTokenizers, "it marks the tokenizers that are in the main body"},
	{JoinTokenizers, Splice, "it looks for an op that splicing replaces"},
	{ReadForests, Inline, "it looks at the graph as the survey did"},
	{ReadForests, Splice, "it looks for an op that splicing replaces"},
	{Mend, Separate, "mending may add signatures"},
	{Splice, Unpack, "compositions unpack their weights"},
	{Splice, StopFlag, "a composition may have a loop"},
}

// Passes returns the passes that have work to do, in order.
func (j *Job) Passes() (names []Name) {
	for _, pass := range passes {
		if pass.wanted(j) {
			names = append(names, pass.name)
		}
	}
	return names
}

// Run changes the graph in place, including its Meta. After an error, discard the graph.
func (j *Job) Run(ctx context.Context, g *graph.Graph) (Result, error) {
	r := &run{Job: j, Result: Result{Replaced: map[string]int{}, Weights: weights.New(j.Saved)}, ctx: ctx, graph: g}
	if j.Stock != nil {
		g.Define(j.Stock)
	}
	monitor, err := newMonitor(Setting(), g)
	if err != nil {
		return r.Result, err
	}
	before := g.Ops()
	for _, pass := range passes {
		if !pass.wanted(j) {
			continue
		}
		if err := monitor.run(pass.name, pass.run, r); err != nil {
			return r.Result, err
		}
	}
	countFused(r)
	updateOpList(r, before)
	return r.Result, ctx.Err()
}

// nodeError says where a pass failed.
func nodeError(body *graph.Body, name, op string, err error) error {
	if body.Function != nil {
		return escape.Errorf("in function %s: node %s (%s): %w", body.Name(), name, op, err)
	}
	return escape.Errorf("node %s (%s): %w", name, op, err)
}
