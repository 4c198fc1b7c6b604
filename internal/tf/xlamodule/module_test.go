package xlamodule

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// exported returns the modules in testdata, by name.
func exported(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob("testdata/*.pb")
	require.NoError(t, err)
	modules := map[string][]byte{}
	for _, path := range paths {
		encoded, err := os.ReadFile(path)
		require.NoError(t, err)
		node := &tfpb.NodeDef{}
		require.NoError(t, proto.Unmarshal(encoded, node))
		modules[strings.TrimSuffix(filepath.Base(path), ".pb")] = node.GetAttr()["module"].GetS()
	}
	return modules
}

func TestCustomCalls(t *testing.T) {
	modules := exported(t)
	for name, want := range map[string]struct{ calls, inBranch []string }{
		"old":                       {},
		"old_lapack":                {calls: []string{"lapack_spotrf"}},
		"old_lapack_elsewhere":      {inBranch: []string{"lapack_spotrf"}},
		"old_xla_calls":             {calls: []string{"ApproxTopK", "mhlo.tan", "shape_assertion"}},
		"new":                       {}, // although one of its scopes is named like a custom call
		"new_own_kernel":            {calls: []string{"team_norm"}},
		"new_both_lapack":           {inBranch: []string{"cusolver_potrf_ffi", "lapack_spotrf_ffi"}},
		"new_both_lapack_elsewhere": {},
	} {
		module, err := Read(modules[name])
		require.NoError(t, err, name)
		require.Equal(t, want.calls, module.Calls, name)
		require.Equal(t, want.inBranch, module.BranchCalls, name)
	}
}

func TestTerms(t *testing.T) {
	modules := exported(t)
	old, err := Read(modules["old"])
	require.NoError(t, err)
	require.Equal(t, "StableHLO_v0.9.0", old.Producer)
	require.Contains(t, old.Terms, "vhlo.multiply_v1")
	require.NotContains(t, old.Terms, RangeTerm)

	erf, err := Read(modules["new_erf"])
	require.NoError(t, err)
	require.Subset(t, erf.Terms, []string{RangeTerm, "vhlo.composite_v2"})
}

func TestDamagedModules(t *testing.T) {
	for text, cause := range map[string]string{
		"module {}":        "not MLIR bytecode",
		magic + "\x0f\x00": "unknown version 7",
		magic + "\x0d\x00\x00\x00" + strings.Repeat("\xff", 8): "ends too soon",
	} {
		_, err := Read([]byte(text))
		require.ErrorContains(t, err, cause)
	}
	for name, module := range exported(t) {
		for size := range len(module) {
			_, err := Read(module[:size])
			require.Error(t, err, "the first %d bytes of %s", size, name)
		}
	}
}

func TestChecksPlatform(t *testing.T) {
	const flag = "--tf_xla_call_module_disabled_checks="
	for flags, want := range map[string]bool{
		"": true, "--tf_xla_auto_jit=2": true, flag + "shape_assertions --other=platform": true,
		flag + "platform": false, "--tf_xla_auto_jit=2 " + flag + `"shape_assertions,platform"`: false, "/etc/flags": false,
	} {
		require.Equal(t, want, ChecksPlatform(flags), flags)
	}
}

func FuzzRead(f *testing.F) {
	for _, module := range exported(f) {
		f.Add(module)
	}
	f.Fuzz(func(t *testing.T, bytecode []byte) {
		module, err := Read(bytecode)
		require.Equal(t, err == nil, module != nil)
		if err == nil {
			require.IsIncreasing(t, module.Terms)
			require.LessOrEqual(t, len(module.Terms), maxNames+1)
		}
	})
}
