package provide

import (
	"errors"
	"os"
	"sync"

	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/source/foreign"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/internal/tf/xlamodule"
)

// memo holds answers by op name. It is safe for concurrent use.
type memo[V any] struct{ answers sync.Map }

func (m *memo[V]) get(op string) (answer V, ok bool) {
	stored, ok := m.answers.Load(op)
	answer, _ = stored.(V)
	return answer, ok
}

func (m *memo[V]) put(op string, answer V) V {
	m.answers.Store(op, answer)
	return answer
}

func (m *memo[V]) once(op string, ask func() V) V {
	if answer, ok := m.get(op); ok {
		return answer
	}
	return m.put(op, ask())
}

// lasting caches the answers that cannot change, since TensorFlow never unregisters anything.
var lasting struct {
	defs                    memo[*tfpb.OpDef]
	kernels                 memo[[]*tfpb.KernelDef]
	inLibrary, lacksShapeFn memo[bool]
}

// registry answers one plan's questions about the runtime. It implements plan.Registry.
type registry struct {
	tf *capi.TensorFlow
	// err is the first error that TensorFlow gave to such a question.
	err error

	defs         memo[*tfpb.OpDef]
	kernels      memo[[]*tfpb.KernelDef]
	libraryWords func() map[string]bool
	gpus         func() int
}

func newRegistry(tf *capi.TensorFlow) *registry {
	// The files that the loader loaded need no search for op names: their trial or manifest has listed their ops.
	var known []string
	for _, lib := range process.loaded {
		known = append(known, lib.Path)
		for _, file := range lib.Files {
			known = append(known, file.Path)
		}
	}
	return &registry{
		tf: tf, gpus: sync.OnceValue(locate.UsableGPUs),
		libraryWords: sync.OnceValue(func() map[string]bool { return foreign.NamesInProcess(tf.Path, known) }),
	}
}

// prefetch asks for the kernels of a model's ops in the background. Each such query walks TensorFlow's whole kernel registry. This
// way they overlap the first query for a definition, which is slow too, since it builds the op registry.
func (r *registry) prefetch(model *plan.Model) {
	if model == nil {
		return
	}
	unknown := map[string]bool{}
	for _, use := range model.Uses {
		if _, known := lasting.kernels.get(use.Op()); !known {
			unknown[use.Op()] = true
		}
	}
	if len(unknown) == 0 {
		return
	}
	var fetching sync.WaitGroup
	fetching.Go(func() {
		for op := range unknown {
			// An error is not cached, so the plan will ask again and get it.
			if list, err := r.tf.Kernels(op); err == nil {
				lasting.kernels.put(op, r.kernels.put(op, list))
			}
		}
	})
	r.Def("Const")
	fetching.Wait()
}

func (r *registry) Def(op string) *tfpb.OpDef {
	if def, ok := lasting.defs.get(op); ok {
		return def
	}
	def := r.defs.once(op, func() *tfpb.OpDef { return r.tf.OpDef(op) })
	if def != nil {
		lasting.defs.put(op, def)
	}
	return def
}

func (r *registry) Kernels(op string) []*tfpb.KernelDef {
	return r.kernels.once(op, func() []*tfpb.KernelDef {
		list, err := r.tf.Kernels(op)
		r.err = errors.Join(r.err, err)
		return lasting.kernels.put(op, list)
	})
}

func (r *registry) SomeKernels(op string) []*tfpb.KernelDef {
	return lasting.kernels.once(op, func() []*tfpb.KernelDef { return r.Kernels(op) })
}

func (r *registry) InOpLibrary(op string) bool {
	return lasting.inLibrary.once(op, func() bool { return r.libraryWords()[op] })
}

func (r *registry) LacksShapeFunction(node *tfpb.NodeDef) bool {
	return r.tf.Lacks(capi.Sessions) == nil && lasting.lacksShapeFn.once(node.GetOp(), func() bool { return r.tf.LacksShapeFunction(node) })
}

func (r *registry) GPUs() int { return r.gpus() }

func (*registry) XLAFlags() string { return os.Getenv(xlamodule.FlagsVariable) }
