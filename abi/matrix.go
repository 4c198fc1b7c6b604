package abi

import (
	_ "embed"
	"encoding/json"
	"fmt"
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
	Releases [][2]Version
	// Ops lists op names; one that ends in * is a prefix.
	Ops []string
}

var matrix = sync.OnceValue(func() (data matrixData) {
	if err := json.Unmarshal(matrixJSON, &data); err != nil {
		panic(err)
	}
	return data
})

// TestedRuntimes returns the versions of TensorFlow that the tests run on, oldest first.
func TestedRuntimes() []Version { return slices.Clone(matrix().Tested) }

// builtFor returns the TensorFlow that a package's libraries were built against.
func builtFor(p Package) (tf Version, known bool) {
	data := matrix().Packages[p.Name]
	if data.FollowsTensorFlow {
		return p.Version, true
	}
	for _, release := range data.Releases {
		if release[0].compareSeries(p.Version) == 0 && (!known || release[0].Compare(p.Version) <= 0) {
			tf, known = release[1], true
		}
	}
	return tf, known
}

// Release returns, as a pip specifier such as "==2.19.*", the release of a
// package that is built for a TensorFlow. For a package that the matrix does
// not list it returns "", which any release meets.
func Release(pkg string, tf Version) (string, error) {
	data, listed := matrix().Packages[pkg]
	if data.FollowsTensorFlow {
		return "==" + tf.series() + ".*", nil
	}
	if !listed || len(data.Releases) == 0 {
		return "", nil
	}
	for _, release := range slices.Backward(data.Releases) {
		if release[1].compareSeries(tf) == 0 {
			return "==" + release[0].String(), nil
		}
	}
	last := data.Releases[len(data.Releases)-1]
	return "", fmt.Errorf("no release of %s is built for TensorFlow %s; the last, %s, is for %s",
		pkg, tf.series(), last[0], last[1].series())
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
	for name, data := range matrix().Packages {
		for _, pattern := range data.Ops {
			if prefix, open := strings.CutSuffix(pattern, "*"); op == pattern || open && strings.HasPrefix(op, prefix) {
				return Origin{Package: name}
			}
		}
	}
	return Origin{}
}
