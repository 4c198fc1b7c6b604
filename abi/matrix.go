package abi

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
)

//go:embed matrix.json
var matrixJSON []byte

type matrixData struct {
	// Tested lists, oldest first, the runtimes that CI runs. Our library is
	// supported from the first to the last.
	Tested   []Version
	Packages map[string]packageData
	// StockOps lists the ops that TensorFlow gained, by the first tested series that has them.
	StockOps map[string][]string `json:"stock_ops"`
}

type packageData struct {
	// FollowsTensorFlow says that release X.Y.* is built for TensorFlow X.Y.
	FollowsTensorFlow bool `json:"follows_tensorflow"`
	// Releases lists, oldest first, each release and the TensorFlow that it was built against.
	Releases []release
	// CUDAReleases lists those that link only to TensorFlow's CUDA build.
	CUDAReleases patterns `json:"cuda_releases"`
	// Ops lists its ops. RetiredOps lists those that only releases for TensorFlow before 2.8 had.
	Ops        patterns
	RetiredOps patterns `json:"retired_ops"`
	// Succeeds names the package that its ops come from, and that it is preferred to.
	Succeeds string
	// Provided says to which models opbridge provides the package's ops itself. It is "" or a key of leaveItOut.
	Provided string
}

type release struct {
	// name is the version as pip spells it.
	name        string
	version, tf Version
}

func (r *release) UnmarshalJSON(data []byte) error {
	var pair [2]string
	err := json.Unmarshal(data, &pair)
	r.name = pair[0]
	return errors.Join(err, r.version.UnmarshalText([]byte(pair[0])), r.tf.UnmarshalText([]byte(pair[1])))
}

// patterns are names; one that ends in * is a prefix.
type patterns []string

// match returns the length of the longest pattern that matches a name, or 0.
func (p patterns) match(name string) (length int) {
	for _, pattern := range p {
		if prefix, open := strings.CutSuffix(pattern, "*"); name == pattern || open && strings.HasPrefix(name, prefix) {
			length = max(length, len(pattern))
		}
	}
	return length
}

var matrix = sync.OnceValue(func() (data matrixData) {
	if err := json.Unmarshal(matrixJSON, &data); err != nil {
		panic(err)
	}
	return data
})

// TestedRuntimes returns the versions of TensorFlow that the tests run on, oldest first.
func TestedRuntimes() []Version { return slices.Clone(matrix().Tested) }

// KnownPackages names the packages whose ops and releases the matrix lists, in order.
func KnownPackages() []string { return slices.Sorted(maps.Keys(matrix().Packages)) }

// builtFor returns the TensorFlow that a package's libraries were built against. A release
// that is not listed is like the one before it in its series, unless it is later than them all.
func builtFor(p Package) (tf Version, known bool) {
	data, version := matrix().Packages[p.Name], p.Version
	if data.FollowsTensorFlow {
		return version, true
	}
	version.Pre = ""
	i, listed := slices.BinarySearchFunc(data.Releases, version, func(r release, v Version) int { return r.version.Compare(v) })
	switch {
	case listed:
		return data.Releases[i].tf, true
	case i > 0 && i < len(data.Releases) && data.Releases[i-1].version.compareSeries(version) == 0:
		return data.Releases[i-1].tf, true
	}
	return Version{}, false
}

// Build is a release of a package, and the TensorFlow that its libraries link to.
type Build struct {
	Package string
	// Specifier names the release to pip, such as "==1.3.0".
	Specifier  string
	TensorFlow Version
	// CUDA says that it needs TensorFlow's CUDA build, even to run on the CPU.
	CUDA bool
}

// Only x86-64 has a CPU build of TensorFlow apart from the CUDA one.
const hasCPUBuild = runtime.GOARCH == "amd64"

// buildsOf returns a package's builds for the series of tf, best first, or for any series if tf is zero.
func buildsOf(pkg string, tf Version) (builds []Build) {
	data, anySeries := matrix().Packages[pkg], tf == Version{}
	add := func(name string, builtFor Version) {
		builds = append(builds, Build{pkg, "==" + name, builtFor, data.CUDAReleases.match(name) > 0 && hasCPUBuild})
	}
	if data.FollowsTensorFlow {
		tf = cmp.Or(tf, slices.MaxFunc(matrix().Tested, Version.Compare))
		add(tf.series()+".*", tf)
	}
	// That for this very version comes before the rest of its series.
	for _, exact := range []bool{true, false} {
		for _, r := range slices.Backward(data.Releases) {
			if (r.tf == tf) == exact && (anySeries || r.tf.compareSeries(tf) == 0) {
				add(r.name, r.tf)
			}
		}
	}
	return builds
}

// BuildsWith returns the builds that have an op and are for the series of a TensorFlow,
// best first. If tf is zero, it returns those for every series.
func BuildsWith(op string, tf Version) (builds []Build) {
	origin := OriginOf(op).Package
	if origin == "" || matrix().Packages[origin].RetiredOps.match(op) > 0 {
		return nil
	}
	for name, data := range matrix().Packages {
		if data.Succeeds == origin && data.Ops.match(op) > 0 {
			builds = buildsOf(name, tf)
		}
	}
	return append(builds, buildsOf(origin, tf)...)
}

// Release returns, as a pip specifier such as "==2.19.*", the release of a
// package that is built for a TensorFlow. For a package that the matrix does
// not list it returns "", which any release meets.
func Release(pkg string, tf Version) (string, error) {
	data, listed := matrix().Packages[pkg]
	if !listed {
		return "", nil
	}
	if builds := buildsOf(pkg, tf); len(builds) > 0 && tf != (Version{}) {
		return builds[0].Specifier, nil
	}
	err := fmt.Errorf("no release of %s is built for TensorFlow %s", pkg, tf.series())
	if len(data.Releases) == 0 {
		return "", err
	}
	last := data.Releases[len(data.Releases)-1]
	return "", fmt.Errorf("%w; the last, %s, is for %s", err, last.name, last.tf.series())
}

// Origin says where an op comes from. Both fields are zero if that is not known.
type Origin struct {
	// Package is the Python package that ships the op.
	Package string
	// Since is set for an op of TensorFlow itself: a version that has it.
	Since Version
}

// OriginOf looks an op up among the packages, and among the ops that TensorFlow
// has gained since the oldest tested version.
func OriginOf(op string) Origin {
	for series, ops := range matrix().StockOps {
		if slices.Contains(ops, op) {
			since, _ := ParseVersion(series)
			return Origin{Since: since}
		}
	}
	// The longest pattern wins: Addons>ScannSearch is not from Addons.
	var origin Origin
	longest := 0
	for name, data := range matrix().Packages {
		if length := max(data.Ops.match(op), data.RetiredOps.match(op)); length > longest && data.Succeeds == "" {
			origin.Package, longest = name, length
		}
	}
	return origin
}
