package abi

import (
	"fmt"

	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
)

// leaveItOut holds the remedy for a package that opbridge stands in for, by the matrix's "provided".
var leaveItOut = map[string]string{
	"always":   "Leave it out: opbridge provides its ops itself.",
	"prepared": "Leave it out: opbridge provides its ops itself, to any model that it loads or that savedmodel.Prepare is given.",
	"most": "Leave it out: opbridge provides its ops itself, to most models that it loads or that savedmodel.Prepare is given, " +
		"and says what to install for the others.",
}

// packageRemedy is for a release of a known package that is built for another series.
func packageRemedy(name string, rt Runtime) string {
	builds, provided := buildsOf(name, rt.Version), matrix().Packages[name].Provided
	switch {
	case provided != "":
		return leaveItOut[provided]
	case len(builds) == 0 || rt.Version.Nightly() || rt.isCondas():
		return useGooglesBuild(name, rt.Version, false)
	}
	return fmt.Sprintf("Run `opbridge install %s`, which picks the release for this TensorFlow.", name)
}

// linkRemedy is for a package's library that lacks symbols of TensorFlow's. It is "" if installing will not help.
func linkRemedy(lib *Library, rt Runtime, needsCUDA bool) string {
	name := lib.Package.Name
	_, dated := builtFor(*lib.Package)
	switch provided := matrix().Packages[name].Provided; {
	case provided != "":
		return leaveItOut[provided]
	case !dated && lib.excludes(rt.Version):
		return fmt.Sprintf("Use a release of %s for TensorFlow %s, or a TensorFlow that meets %s.", name, rt.Version.series(), lib.wantedTF)
	case needsCUDA || rt.isCondas():
		return useGooglesBuild(name, rt.Version, needsCUDA)
	case dated: // so only the CPU build can lack them
		return useGooglesBuild(name, rt.Version, true)
	}
	return ""
}

// useGooglesBuild keeps to a series of TensorFlow if that can be installed and the package has a release for it.
func useGooglesBuild(name string, tf Version, cuda bool) string {
	builds := buildsOf(name, tf)
	if len(builds) == 0 || tf.Nightly() || tf.compareSeries(Version{Major: 2, Minor: 12}) < 0 {
		builds = buildsOf(name, Version{})
	}
	if len(builds) > 0 {
		tf, cuda = builds[0].TensorFlow, cuda || builds[0].CUDA
	}
	flag, build := "", "Google's build"
	if cuda {
		flag, build = " --system-cuda", "Google's CUDA build"
	}
	return fmt.Sprintf("Use %s of TensorFlow %s: run `opbridge install%s 'tensorflow==%[2]s.*'`, then `opbridge install %[4]s`.",
		build, tf.series(), flag, name)
}

func (rt Runtime) isCondas() bool { return locate.Build{Library: rt.Path}.IsCondas() }

// excludes reports whether the library's package asks for another series of TensorFlow.
func (lib *Library) excludes(tf Version) bool {
	return lib.wantedTF.FitSeries(tf.Major, tf.Minor) != pydist.Allowed
}

// pins reports whether it asks for this series and no other.
func (lib *Library) pins(tf Version) bool {
	return !lib.excludes(tf) && lib.excludes(Version{Major: tf.Major, Minor: tf.Minor + 1}) &&
		lib.excludes(Version{Major: tf.Major, Minor: tf.Minor - 1})
}
