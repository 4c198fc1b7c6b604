package plan

import (
	"regexp"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/needs"
)

// Model is a graph's needs, and what its files add to them.
type Model struct {
	*needs.Needs
	// Path is the model's path as a command would be given it, or "". ChosenTags are set if the path alone does not choose its graph.
	Path       string
	ChosenTags []string
	// Frozen says that it is a bare graph, of which no copy can be made.
	Frozen bool
	// PatternPath says that its path has characters that TensorFlow reads as a pattern, so that it would not find the variables.
	PatternPath bool
	// HasAssets says that its graph is given the paths of files in its folder.
	HasAssets bool
	// SharesOutputs says that fetching one of a signature's outputs would compute others.
	SharesOutputs bool
	// UnknownForest says why our ops cannot run one of its decision forests, or is "".
	UnknownForest string
	// Mends lists what package mend changes in it. The needs are those of the mended graph.
	Mends []Rewrite
	// Flaws lists what is wrong with it on any runtime.
	Flaws []Flaw
}

// Flaw is a reason why a model, or some of its signatures, cannot run on any runtime.
type Flaw struct {
	abi.Warning
	// Stops names the signatures that cannot run. If it is empty, none can.
	Stops []string
}

// rewriteForFiles adds the rewrites that the model needs on any runtime.
func (p *planner) rewriteForFiles() {
	model := p.request.Model
	if model == nil {
		return
	}
	p.Passes.Mend, p.Rewrites = len(model.Mends) > 0, slices.Concat(model.Mends, p.Rewrites)
	if model.PatternPath {
		p.addRewrite(nil, "gave the model's files a folder with a plain name",
			`TensorFlow reads the path of the variables as a pattern, in which [ and \ are special`)
	}
	if model.HasAssets && slices.ContainsFunc(model.Uses, p.readsFilesInCalls) {
		p.Rewrites = append(p.Rewrites, Rewrite{
			Change: "copied the model's assets", Reason: "its calls read files, which a deployment may replace", Optional: true,
		})
	}
}

// fileReaders matches the stock ops that open a file by its path.
var fileReaders = regexp.MustCompile(`^(ReadFile|InitializeTableFromTextFile|GenerateVocabRemapping|(TextLine|TFRecord|FixedLengthRecord|CSV)Dataset)(V2)?$`)

func (p *planner) readsFilesInCalls(use *needs.Use) bool {
	return fileReaders.MatchString(use.Op()) && p.runsInCalls(use)
}

// flaws returns the model's flaws as faults.
func (p *planner) flaws() (faults []*fault) {
	model := p.request.Model
	for _, flaw := range model.Flaws {
		var entries needs.Entries
		for i, key := range model.Signatures {
			if slices.Contains(flaw.Stops, key) {
				entries = append(entries, needs.Entry(i))
			}
		}
		if entries == nil {
			entries = everyEntry
		}
		faults = append(faults, &fault{&flaw.Warning, entries})
	}
	return faults
}

// separateOutputs lets package inference skip the work for outputs that a call does not want.
func (p *planner) separateOutputs() {
	if model := p.request.Model; p.request.ForCalls && model != nil && model.SharesOutputs {
		p.Passes.Separate = true
		p.Rewrites = append(p.Rewrites, Rewrite{
			Change: "gave each output a node of its own", Reason: "TensorFlow would compute all of them for a call that wants one", Optional: true,
		})
	}
}
