package plan

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/op/fused"
)

func TestFusionIsPlannedOnlyWhereItIsFaster(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*setting, *Request)
		fuses   bool
		reason  string
	}{
		"native kernels":  {func(*setting, *Request) {}, true, ""},
		"unasked":         {func(_ *setting, r *Request) { r.Optimize = false }, false, ""},
		"a GPU":           {func(s *setting, _ *Request) { s.gpus = 1; s.has("MatMul", "CPU", "GPU") }, false, "would run on a GPU"},
		"the fallback":    {func(s *setting, _ *Request) { s.policy = goOnly }, false, "the mode is fallback"},
		"no library":      {func(s *setting, _ *Request) { s.native = nil }, false, "no native kernels"},
		"a stale library": {func(s *setting, _ *Request) { s.findsOnlyStale() }, false, "stale_library: old.so is stale"},
		"a taken name":    {func(s *setting, _ *Request) { s.has(fused.Dense, "CPU") }, false, "another op named Opbridge>Dense"},
		"a frozen graph":  {func(_ *setting, r *Request) { r.Model.Frozen = true }, false, "a frozen graph"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetting(t)
			for _, op := range fused.Family.Ops() {
				s.Ops[op.Name()], s.native.Ops = op, append(s.native.Ops, op.Name())
			}
			native, request := s.native, Request{Required: true, Model: s.model(chain("Neg")), Optimize: true}
			test.arrange(s, &request)
			p := s.make(request)
			require.Empty(t, p.Problems)
			require.Equal(t, test.fuses, p.Passes.Fuse)
			require.Equal(t, test.fuses, slices.Contains(p.Load, native))
			require.Equal(t, test.reason == "", p.NoFusion == "", p.NoFusion)
			require.Contains(t, p.NoFusion, test.reason)
		})
	}
}
