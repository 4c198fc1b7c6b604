package plan

import (
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/op/catalog"
)

// oldestWheel is the first TensorFlow whose wheel works without Python, and so the first that can be installed.
var oldestWheel = abi.Version{Major: 2, Minor: 12}

// PackageOps names the ops that a model can reach, and that only a release of a known package can provide.
func PackageOps(model *Model, ops map[string]*catalog.Op) []string {
	ours := model.ours(ops)
	return slices.DeleteFunc(reachedOps(model.Needs), func(op string) bool { return ours[op] != nil || !IsReleased(op) })
}

// IsReleased reports whether installing some release of a known package may provide an op that opbridge lacks.
func IsReleased(op string) bool {
	const addons = "tensorflow-addons" // opbridge has all that it ever had
	return abi.OriginOf(op).Package != addons && len(abi.BuildsWith(op, abi.Version{})) > 0
}

// IsFrom reports whether an op of ours, which may be nil, stands in for one of a package's, or of a package that took it over.
func IsFrom(op *catalog.Op, pkg string) bool {
	return op != nil && op.Family.Package != "" && (op.Family.Package == pkg || isReleasedIn(op.Name(), pkg))
}

func isReleasedIn(op, pkg string) bool {
	return slices.ContainsFunc(abi.BuildsWith(op, abi.Version{}), func(b abi.Build) bool { return b.Package == pkg })
}

func reachedOps(model *needs.Needs) []string {
	reached := map[string]bool{}
	for _, use := range model.Uses {
		if isReached(use) {
			reached[use.Op()] = true
		}
	}
	return sortedKeys(reached)
}

// Wanted is what to install for the ops of one package.
type Wanted struct {
	Package string
	// Builds are those that have all the ops, best first. Any one will do.
	Builds []abi.Build
}

// BuildsFor groups ops by their package, and finds each group's builds for a TensorFlow.
func BuildsFor(ops []string, tf abi.Version) (wanted []Wanted) {
	for _, op := range ops {
		pkg, builds := abi.OriginOf(op).Package, abi.BuildsWith(op, tf)
		i := slices.IndexFunc(wanted, func(w Wanted) bool { return w.Package == pkg })
		if i < 0 {
			wanted = append(wanted, Wanted{pkg, builds})
			continue
		}
		wanted[i].Builds = slices.DeleteFunc(wanted[i].Builds, func(b abi.Build) bool { return !slices.Contains(builds, b) })
	}
	return wanted
}

// InstallTarget is a TensorFlow to install, with the builds of packages that link to it.
type InstallTarget struct {
	Version abi.Version
	// CUDA says that some of them need its CUDA build.
	CUDA   bool
	Builds []abi.Build
}

// InstallTargetFor returns the newest TensorFlow that can be installed, that accept allows if it is
// not nil, and that has builds with all of some ops. It returns nil if there is none.
func InstallTargetFor(ops []string, accept func(abi.Version) bool) *InstallTarget {
	var versions []abi.Version
	for _, op := range ops {
		for _, build := range abi.BuildsWith(op, abi.Version{}) {
			versions = append(versions, build.TensorFlow)
		}
	}
	slices.SortFunc(versions, abi.Version.Compare)
	for _, version := range slices.Backward(slices.Compact(versions)) {
		wanted := BuildsFor(ops, version)
		if version.Compare(oldestWheel) < 0 || accept != nil && !accept(version) || slices.ContainsFunc(wanted, Wanted.Unmet) {
			continue
		}
		runtime := &InstallTarget{Version: version}
		for _, w := range wanted {
			runtime.Builds, runtime.CUDA = append(runtime.Builds, w.Builds[0]), runtime.CUDA || w.Builds[0].CUDA
		}
		return runtime
	}
	return nil
}

// Unmet reports whether no build will do.
func (w Wanted) Unmet() bool { return len(w.Builds) == 0 }

// String names the runtime and its packages.
func (r *InstallTarget) String() string {
	text, separator := "TensorFlow "+r.Version.String(), " with "
	if r.CUDA {
		text += " (its CUDA build)"
	}
	for _, build := range r.Builds {
		text, separator = text+separator+build.Package+build.Specifier, ", "
	}
	return text
}
