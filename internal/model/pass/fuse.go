package pass

import (
	"github.com/opbridge-go/opbridge/internal/model/fuse"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
	"github.com/opbridge-go/opbridge/internal/op/fused"
)

// The passes of package fuse.
const (
	FuseRecurrent     Name = "fuse recurrent layers"
	FuseCross         Name = "fuse cross layers"
	FuseEmbeddings    Name = "fuse embeddings"
	StateRanks        Name = "state ranks"
	FuseActivations   Name = "fuse activations"
	FuseSwishes       Name = "fuse swishes"
	FuseConvolutions  Name = "fuse convolutions"
	FuseDense         Name = "fuse dense layers"
	FuseAttention     Name = "fuse attention"
	FuseLayerNorm     Name = "fuse layer norm"
	FuseNeighbours    Name = "fuse neighbours"
	FuseBetween       Name = "fuse between convolutions"
	FuseSeparable     Name = "fuse separable convolutions"
	FuseConstantDense Name = "fuse constant dense layers"
	FuseAfterDense    Name = "fuse after dense layers"
	PackDense         Name = "pack dense layers"
)

func fuses(j *Job) bool { return j.Fuse }

func fusing(pass func(*fuse.Run) error) func(*run) error {
	return func(r *run) error {
		fusion := &fuse.Run{Context: r.ctx, Graph: r.graph}
		err := pass(fusion)
		r.Unfused = append(r.Unfused, fusion.Unfused...)
		return err
	}
}

// countFused fills in Fused and MostlyFused. Fused leaves out the fused nodes that the graph had before the fusions.
func countFused(r *run) {
	if !r.Fuse {
		return
	}
	counts := r.graph.Ops()
	r.Fused, r.MostlyFused = map[string]int{}, fused.Prevail(counts)
	for op, count := range counts {
		if ours := catalog.Lookup(op); ours != nil && ours.Family == fused.Family && count > r.unfused[op] {
			r.Fused[op] = count - r.unfused[op]
		}
	}
}
