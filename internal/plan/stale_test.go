package plan

import (
	"testing"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

func staleLibrary(kind Kind) *Library {
	return &Library{Path: "old.so", Kind: kind, Ops: []string{"Addons>Mish"}, Refusal: &abi.Warning{
		Code: abi.StaleLibrary, Library: "old.so", Message: "old.so is stale",
	}}
}

func (s *setting) findsOnlyStale() {
	s.Native = func(bool) (*Library, []*abi.Warning) { return nil, []*abi.Warning{staleLibrary(Native).Refusal} }
}

// hasLoadedStale gives the runtime the kernels of Addons>Mish, from a stale library that the program loaded.
func (s *setting) hasLoadedStale() {
	const name = "Addons>Mish"
	s.defs[name], s.kernels[name] = s.Ops[name].Def, s.Ops[name].Kernels(name, catalog.NativePriority)
	s.Native = func(bool) (*Library, []*abi.Warning) {
		return &Library{Path: "old.so", Kind: Native, Present: true}, []*abi.Warning{staleLibrary(Native).Refusal}
	}
}

func TestAStaleLibraryNeverServes(t *testing.T) {
	mish := chain("Addons>Mish")
	given := func(s *setting) { s.Given = []*Library{staleLibrary(Native)} }
	cuda := func(present bool) func(*setting) {
		return func(s *setting) {
			lib := staleLibrary(CUDA)
			lib.Present, s.gpus, s.CUDA = present, 1, func(*Library) *Library { return lib }
			s.has("MatMul", "GPU")
		}
	}
	runCases(t, map[string]planCase{
		"found":                 {(*setting).findsOnlyStale, mish, "go Addons>Mish; warn stale_library"},
		"found, in mode native": {func(s *setting) { s.findsOnlyStale(); s.policy = nativeOnly }, mish, "fail stale_library"},
		"given":                 {given, mish, "load ours.so; warn stale_library"},
		"given, in mode native": {func(s *setting) { given(s); s.policy = nativeOnly }, mish, "load ours.so; warn stale_library"},
		"given, in mode native, with no other": {func(s *setting) { given(s); s.policy, s.native = nativeOnly, nil },
			mish, "fail stale_library; fail library_not_found"},
		"loaded by the program":        {(*setting).hasLoadedStale, mish, "fail stale_library"},
		"the same, in mode fallback":   {func(s *setting) { s.hasLoadedStale(); s.policy = goOnly }, mish, "fail stale_library"},
		"the same, for stock ops":      {(*setting).hasLoadedStale, chain("Neg"), ""},
		"the same, for an op it lacks": {(*setting).hasLoadedStale, chain("Addons>Shrink"), "go Addons>Shrink; warn stale_library"},
		"the same, under another's kernels": {func(s *setting) {
			s.hasLoadedStale()
			s.kernels["Addons>Mish"] = append(s.kernels["Addons>Mish"], s.Ops["Addons>Mish"].Kernels("Addons>Mish", 0)...)
		}, mish, "warn stale_library"},
		"for the GPU":                        {cuda(false), mish, "load ours.so; warn stale_library; warn cpu_only"},
		"for the GPU, loaded by the program": {cuda(true), mish, "load ours.so; fail stale_library; warn cpu_only"},
	})
}
