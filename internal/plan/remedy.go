package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
	"github.com/opbridge-go/opbridge/internal/sys/shell"
	"github.com/opbridge-go/opbridge/internal/tf/xlarelease"
)

// Setup is what a remedy must know of the machine.
type Setup struct {
	// Places lists where libraries were sought.
	Places []string
	// Select is the value of OPBRIDGE_TF that makes the command use this process's TensorFlow, or "" if it would anyway.
	Select string
	// Unshadow is what the user must do, if anything, before the cache's default TensorFlow is the one that is found.
	Unshadow string
	// Linked says that the program was linked to its TensorFlow. Condas says that this TensorFlow is conda's build.
	Linked, Condas bool
}

// explainPackage says why a package's ops are missing, and how to get them.
func (p *planner) explainPackage(pkg string, ops []string, refused []refusedSource) (cause, remedy string) {
	wanted := BuildsFor(ops, p.world.version)[0]
	if wanted.Unmet() {
		_, err := abi.Release(pkg, p.world.version)
		cause = fmt.Sprintf(" from %s, but %v", pkg, err)
	} else {
		cause = " from " + wanted.Builds[0].Package + wanted.Builds[0].Specifier
	}
	remedy = p.installRemedy()

	// Where the right release is there already, installing it again would change nothing.
	for _, build := range wanted.Builds {
		c := p.findConsidered(build.Package)
		if c == nil || pydist.Specifier(build.Specifier).Fit(c.Version) != pydist.Allowed {
			continue
		}
		i := slices.IndexFunc(refused, func(r refusedSource) bool { return r.pkg == c.Package })
		switch {
		case i < 0:
			return fmt.Sprintf(" from %s, but the installed release, %s, lacks it", c.Name, c.Version), p.otherReleaseRemedy()
		case refused[i].isMisfit():
			remedy = p.runtimeRemedy()
		case refused[i].Code != abi.InvalidLibrary && refused[i].Code != abi.LibraryNotFound:
			return cause + ", whose library was refused", refused[i].Remedy
		}
	}
	if len(refused) > 0 {
		cause += ", and a library that may have it was refused"
	}
	for _, r := range refused {
		if r.pkg != nil {
			r.Remedy = remedy // this one accounts for all that the model needs
		} else if r.isMisfit() && p.hasOpsOf(r.origin) {
			r.Remedy = "Leave it out. " + remedy // its own remedy says that our ops serve
		}
	}
	return cause, remedy
}

// packageOps names the model's ops that come from packages, less those that a given library has.
func (p *planner) packageOps() []string {
	return slices.DeleteFunc(PackageOps(p.request.Model, p.offers.Ops), func(op string) bool {
		return slices.Contains(p.offers.Given, p.world.libraryWith(op))
	})
}

// installRemedy says how to get all the packages that the model lacks. It keeps this TensorFlow if they can link to it.
func (p *planner) installRemedy() string {
	setup, tf := p.offers.Setup(), p.world.version
	isCUDABuild := slices.ContainsFunc(p.world.facts.SomeKernels("MatMul"), onGPU)
	wanted := BuildsFor(slices.DeleteFunc(slices.Clone(p.Missing), func(op string) bool { return !IsReleased(op) }), tf)
	if setup.Condas || tf.Nightly() || tf == (abi.Version{}) ||
		slices.ContainsFunc(wanted, func(w Wanted) bool { return w.Unmet() || w.Builds[0].CUDA && !isCUDABuild }) {
		return p.runtimeRemedy()
	}
	command := "opbridge install" + p.forModel()
	if setup.Select != "" {
		command = "OPBRIDGE_TF=" + shell.Word(setup.Select) + " " + command
	}
	return "Run `" + command + "`."
}

// runtimeRemedy says how to get a TensorFlow that all of the model's packages link to.
func (p *planner) runtimeRemedy() string {
	ops := p.packageOps()
	runtime := InstallTargetFor(ops, p.moduleSpan().Allows)
	if runtime == nil && InstallTargetFor(ops, nil) != nil {
		return "No TensorFlow that reads the model's XLA modules has releases of its packages: " +
			"export the model with a JAX of their age, or build them from source and give them with --library or loader.WithLibraries."
	}
	if runtime == nil {
		var names []string
		for _, wanted := range BuildsFor(ops, abi.Version{}) {
			names = append(names, wanted.Package)
		}
		return fmt.Sprintf("No TensorFlow has releases of all of %s: build them from source for this one, and give them with --library or loader.WithLibraries.",
			strings.Join(names, ", "))
	}
	return p.changeRuntime("Google's " + runtime.String())
}

// otherReleaseRemedy is for an op that the right release for this TensorFlow lacks.
func (p *planner) otherReleaseRemedy() string {
	runtime, tf := InstallTargetFor(p.packageOps(), p.moduleSpan().Allows), p.world.version
	if savedBy, newer := p.savedByNewer(); newer && runtime != nil && runtime.Version.Minor > tf.Minor && runtime.Version.Minor >= savedBy.Minor {
		return p.changeRuntime(runtime.String())
	}
	return "Find the release or fork that saved the model, and " + giveLibrary + "."
}

// upgradeRemedy is for a stock op that a later TensorFlow has.
func (p *planner) upgradeRemedy(since abi.Version) string {
	return p.spanRemedy(p.moduleSpan().And(Span{First: xlarelease.Release(since.Minor)}), "an older TensorFlow")
}

// spanRemedy says how to get a TensorFlow of a span, as `opbridge install` would choose it, or what else to export the model with.
func (p *planner) spanRemedy(span Span, exporter string) string {
	export := "xport the model with " + exporter
	switch ops := p.packageOps(); {
	case span.IsEmpty():
		return "E" + export + ": no one TensorFlow has all that it needs."
	case span.First > xlarelease.Newest && len(ops) == 0:
		return p.changeRuntime(fmt.Sprintf("a TensorFlow later than %s if there is one", xlarelease.Newest)) + " Or e" + export + "."
	case len(ops) > 0:
		if runtime := InstallTargetFor(ops, span.Allows); runtime != nil {
			return p.changeRuntime(runtime.String())
		}
		if span.Last != 0 {
			return "E" + export + ": its packages have no release for one that old."
		}
		return "E" + export + ": its packages have no release for one that new."
	case span.Last != 0:
		return p.changeRuntime("TensorFlow "+span.Last.String()) + " Or e" + export + "."
	}
	return p.changeRuntime("the newest TensorFlow") + " Or e" + export + "."
}

func (p *planner) changeRuntime(what string) string {
	setup := p.offers.Setup()
	remedy := "Run"
	if setup.Unshadow != "" {
		remedy = "First " + setup.Unshadow + ", then run"
	}
	remedy += fmt.Sprintf(" `opbridge install tensorflow%s`, which installs %s", p.forModel(), what)
	if setup.Linked {
		remedy += ", and link this program to it with the settings that opbridge env prints"
	}
	return remedy + "."
}

// forModel returns the flags that name the model to the command, with the given libraries that it uses.
func (p *planner) forModel() string {
	model := p.request.Model
	if model.Path == "" {
		return " --for MODEL"
	}
	flags := " --for " + shell.Word(model.Path)
	if len(model.ChosenTags) > 0 {
		flags += " --tags " + shell.Word(strings.Join(model.ChosenTags, ","))
	}
	for _, lib := range p.offers.Given {
		if slices.Contains(p.world.libraries, lib) {
			flags += " --library " + shell.Word(lib.Path)
		}
	}
	return flags
}
