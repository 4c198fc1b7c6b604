package pass

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/graph/graphtest"
)

func TestAPassIsBlamedOnlyForItsOwnFaults(t *testing.T) {
	removeX := func(r *run) error {
		r.graph.Main().Node("x").Remove()
		return nil
	}
	const blamed = `the pass "unpin" broke the rule that inputs exist, which is a bug in opbridge: node x is used, but is not there`
	for _, test := range []struct{ setting, graph, want string }{
		{"verify", "x = X(); y = Y(x)", blamed},
		{"verify", "x = X(); y = Y(x, y)", blamed},
		{"verify", "x = X(); y = Y(gone)", ""},
		{"", "x = X(); y = Y(x)", ""},
	} {
		g := graph.New(graphtest.Parse(t, test.graph))
		m, err := newMonitor(test.setting, g)
		require.NoError(t, err)
		if err := m.run(Unpin, removeX, &run{graph: g}); test.want == "" {
			require.NoError(t, err, test)
		} else {
			require.EqualError(t, err, test.want, test)
		}
	}
}

func TestAPassIsDumped(t *testing.T) {
	g := graph.New(graphtest.Parse(t, "y = f(x, ^x) note='\x1b' @/gpu:0; func f(a) n:y:0 _noinline=true; n = Neg(a) T=float32"))
	m, err := newMonitor("dump=unpin", g)
	require.NoError(t, err)
	var out strings.Builder
	m.out = &out
	r := &run{Job: &Job{}, graph: g}
	require.NoError(t, m.run(Uncompile, uncompile, r))
	require.NoError(t, m.run(Unpin, unpin, r))
	const call, function = `y = f(x, ^x) note='\x1b'`, "\nfunc f(a) n:y:0 _noinline=true\n  n = Neg(a) T=DT_FLOAT\n"
	require.Equal(t, "# before unpin\n"+call+" @/gpu:0"+function+"# after unpin\n"+call+function, out.String())
}

func TestTheSettingSkipsPassesByName(t *testing.T) {
	for setting, want := range map[string]string{
		"":                                 "y = Y()",
		"skip=unpin":                       "y = Y() @/gpu:0",
		" verify, skip=fuse_layer_norm,":   "y = Y()",
		"skip=all":                         "y = Y() _XlaMustCompile=true @/gpu:0",
		"skip=fuse attention,skip=nothing": `OPBRIDGE_PASSES: there is no pass "nothing": give all, or one of `,
		"check":                            `OPBRIDGE_PASSES: "check" is not verify, dump=NAME or skip=NAME`,
	} {
		t.Setenv("OPBRIDGE_PASSES", setting)
		g := graph.New(graphtest.Parse(t, "y = Y() _XlaMustCompile=true @/gpu:0"))
		if _, err := (&Job{Uncompile: true, Unpin: true}).Run(t.Context(), g); err != nil {
			require.ErrorContains(t, err, want)
		} else {
			require.Equal(t, want, g.Main().Node("y").String(), setting)
		}
	}
}
