package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
)

// refusedSource is the refusal, as reported, of a library that may have a missing op.
type refusedSource struct {
	*abi.Warning
	// origin names the package that it is taken to be from, or is "".
	origin string
	// pkg is the installed package that it is from, or nil if the caller gave it.
	pkg *Package
	// ops are those that it may have. For a given library they are not known.
	ops []string
}

// isMisfit reports whether the library is built for another version or build of TensorFlow.
func (r refusedSource) isMisfit() bool {
	return r.Code == abi.VersionMismatch || r.Code == abi.MissingSymbols
}

// retired holds, for the ops that fit no TensorFlow that opbridge runs on, what became of them.
var retired = map[string]struct{ fate, remedy string }{
	"tf-sentencepiece": {
		"which ended at TensorFlow 2.2",
		"Export the model again with tensorflow-text's SentencepieceTokenizer, which reads the same model file.",
	},
	"scann": {"whose ops have had other names since TensorFlow 2.3", "Build the searcher again with a current scann, and export that."},
}

const giveLibrary = "give its library with --library or loader.WithLibraries"

// explainMissing groups the missing ops by where they come from. Each group is followed by the refusals that explain it.
func (p *planner) explainMissing() (problems []*abi.Warning) {
	type source struct {
		abi.Origin
		released bool
	}
	var sources []source
	groups := map[source][]string{}
	for _, op := range p.Missing {
		if slices.Contains(p.unprovided, op) {
			continue
		}
		s := source{abi.OriginOf(op), IsReleased(op)}
		if groups[s] == nil {
			sources = append(sources, s)
		}
		groups[s] = append(groups[s], op)
	}
	for _, s := range sources {
		refused := p.refusedSourcesOf(s.Origin, groups[s])
		problem := p.explainOrigin(s.Origin, groups[s], refused)
		problem.Ops, problems = groups[s], append(problems, problem)
		for _, r := range refused {
			// A failure is in the error already.
			if !slices.Contains(p.Failures, r.Warning) && !slices.Contains(problems, r.Warning) {
				problems = append(problems, r.Warning)
			}
		}
	}
	return problems
}

func (p *planner) refusedSourcesOf(origin abi.Origin, ops []string) []refusedSource {
	return slices.DeleteFunc(slices.Clone(p.refused), func(r refusedSource) bool {
		if r.pkg != nil {
			return !slices.ContainsFunc(ops, func(op string) bool { return slices.Contains(r.ops, op) })
		}
		i := slices.IndexFunc(p.offers.Given, func(lib *Library) bool { return lib.Path == r.Library })
		isOfAnother := i >= 0 && slices.Contains(abi.KnownPackages(), p.offers.Given[i].Origin) && !p.isOriginOfAny(p.offers.Given[i].Origin, ops)
		return isOfAnother || origin.Since != abi.Version{}
	})
}

func (p *planner) explainOrigin(origin abi.Origin, ops []string, refused []refusedSource) *abi.Warning {
	pkg, names := origin.Package, strings.Join(ops, ", ")
	problem := &abi.Warning{Code: abi.MissingOp, Message: "the model needs " + names}
	switch end, ended := retired[pkg]; {
	case origin.Since != abi.Version{}:
		need := fmt.Sprintf("%d.%d", origin.Since.Major, origin.Since.Minor)
		return &abi.Warning{
			Code: abi.NeedsNewerRuntime, Expected: need, Remedy: p.upgradeRemedy(origin.Since),
			Message: fmt.Sprintf("this model needs a newer TF: TensorFlow %s lacks the stock op %s, which %s has", p.world.version, names, need),
		}
	case IsReleased(ops[0]):
		cause, remedy := p.explainPackage(pkg, ops, refused)
		problem.Message, problem.Remedy = problem.Message+cause+p.whyNotOurs(pkg), remedy
	case ended:
		problem.Message, problem.Remedy = problem.Message+" from "+pkg+", "+end.fate, end.remedy
		return problem
	case len(refused) > 0:
		problem.Message += ", which only a library that was refused may have"
		problem.Remedy = refused[0].Remedy
	case pkg != "": // we provide every op that a release of it has had
		problem.Message += ", which no release of " + pkg + " had"
		problem.Remedy = "Define it with ops.Register, or " + giveLibrary + "."
	default:
		problem.Message += ", which no library here or known package provides"
		problem.Remedy = "If it is a custom op, " + giveLibrary + ", or its wheel to `opbridge install`."
		if savedBy, newer := p.savedByNewer(); newer {
			problem.Remedy += fmt.Sprintf(" If it is a stock op, this model needs a newer TF: it was saved by %s.", savedBy)
		}
	}
	if p.policy.Foreign {
		problem.Message += "; looked in " + strings.Join(append([]string{"TensorFlow " + p.world.facts.Version}, p.offers.Setup().Places...), ", ")
		return problem
	}
	const useAuto = "The mode is fallback, which opens no library: use auto."
	if slices.ContainsFunc(p.offers.Installed(false), func(pkg *Package) bool { return p.isOriginOfAny(pkg.Name, ops) || pkg.MayHave(ops) }) {
		problem.Remedy = useAuto
	} else {
		problem.Remedy += " " + useAuto
	}
	return problem
}
