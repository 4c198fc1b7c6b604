// Package abi describes a TensorFlow runtime and an op library, and judges
// whether the two fit.
//
// It only reads files: it runs none of a library's code. It guards against
// accidents, such as a cut-off download or a build for another TensorFlow. A
// library that passes is not thereby safe to trust.
package abi

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is the version of TensorFlow or of a package built for it.
type Version struct {
	Major, Minor, Patch int
	// Pre is empty for a release, and otherwise like "rc1" or "dev20200421".
	Pre string
}

var versionSyntax = regexp.MustCompile(
	`^v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?(?:\.post\d+|[-.]?([A-Za-z][\w.-]*))?(?:\+[\w.-]+)?$`)

// ParseVersion reads a version as TensorFlow or pip spells it: "2.19.1",
// "2.20.0-rc0", "2.2.0-dev20200421", "2.2.0.dev20200421" or "2.15".
func ParseVersion(text string) (Version, error) {
	match := versionSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Version{}, fmt.Errorf("%q is no version: write it like 2.19.1", text)
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // 0 if absent
		return n
	}
	return Version{number(match[1]), number(match[2]), number(match[3]), match[4]}, nil
}

// String spells the version as TensorFlow does.
func (v Version) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%d.%d.%d-%s", v.Major, v.Minor, v.Patch, v.Pre), "-")
}

// Nightly reports whether v is a development build.
func (v Version) Nightly() bool { return strings.HasPrefix(v.Pre, "dev") }

// Compare returns -1, 0 or 1 as v is older than, the same as, or newer than w.
// Nightlies come before release candidates, and those before the release.
func (v Version) Compare(w Version) int {
	stage := func(v Version) int {
		switch {
		case v.Nightly():
			return 0
		case v.Pre != "":
			return 1
		}
		return 2
	}
	return cmp.Or(v.compareSeries(w), cmp.Compare(v.Patch, w.Patch), cmp.Compare(stage(v), stage(w)),
		cmp.Compare(len(v.Pre), len(w.Pre)), cmp.Compare(v.Pre, w.Pre))
}

// compareSeries compares the major and minor numbers, within which the ABI holds.
func (v Version) compareSeries(w Version) int {
	return cmp.Or(cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor))
}

func (v Version) series() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v, err = ParseVersion(string(text))
	return err
}

// Runtime is a TensorFlow that is loaded in a process.
type Runtime struct {
	// Version is zero if the runtime reports something that is no version.
	Version Version `json:"version"`
	// Path is the library that holds the C API.
	Path string `json:"path"`
	// Source says in words how it was found.
	Source string `json:"source"`
}
