// Package savedmodel finds out which ops a model needs, provides them, and
// converts models to stock TensorFlow.
//
//	model, err := savedmodel.Prepare(ctx, path)
//	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
//
// Open works on any system. The rest needs Linux, and elsewhere returns an error
// that wraps errors.ErrUnsupported.
package savedmodel

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// Model describes one graph of a SavedModel, or a frozen graph. It does not hold the graph itself.
type Model struct {
	// Dir and Tags are what to give to tf.LoadSavedModel. A frozen graph has neither.
	// Dir is the model's own folder, unless Prepare had to rewrite the model: then it is a copy.
	Dir  string   `json:"dir,omitempty"`
	Tags []string `json:"tags,omitempty"`
	// SourceDir is the model's own folder, which is never changed, and File holds the graph there.
	SourceDir string `json:"source_dir,omitempty"`
	File      string `json:"file"`
	// SavedBy is the version of TensorFlow that wrote it, if that is recorded.
	SavedBy    string               `json:"saved_by,omitempty"`
	Signatures map[string]Signature `json:"signatures"`
	// Ops counts the nodes of each op, function bodies included.
	Ops map[string]int `json:"ops"`

	// Report is the loader's, after Prepare.
	Report *loader.Report `json:"report,omitempty"`
	// Problems lists, after Prepare, each reason why the model cannot run here.
	Problems []loader.Warning `json:"problems,omitempty"`

	// survey is what the graph needs, and checksum tells whether File still holds that graph.
	survey   *plan.Model
	checksum modelfile.Checksum
}

// Signature is a way to call a model.
type Signature struct {
	Inputs  map[string]Tensor `json:"inputs"`
	Outputs map[string]Tensor `json:"outputs"`
}

// String lists the inputs and outputs, one to a line, indented.
func (s Signature) String() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(s.Inputs)) {
		lines = append(lines, escape.Sprintf("  input  %s: %s", key, s.Inputs[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Outputs)) {
		lines = append(lines, escape.Sprintf("  output %s: %s", key, s.Outputs[key]))
	}
	return strings.Join(lines, "\n")
}

// Open reads a model, without TensorFlow. The path is a SavedModel's folder or
// its saved_model.pb or .pbtxt, a TensorFlow Serving folder, which means its
// highest version, or a frozen GraphDef.
//
// Tags choose among a SavedModel's graphs. With none, Open takes the graph
// tagged "serve", or else the only one.
//
// A graph file can have up to 2 GiB, and messages nested 100 deep.
func Open(path string, tags ...string) (*Model, error) {
	file, err := read(path, false)
	if err != nil {
		return nil, err
	}
	meta, err := choose(file, tags)
	if err == nil && !file.Frozen {
		err = modelfile.CheckFiles(filepath.Dir(file.Path), meta)
	}
	if err != nil {
		return nil, err
	}
	return describe(file, meta), nil
}

func read(path string, whole bool) (*modelfile.File, error) {
	found, err := modelfile.Find(path)
	if err != nil {
		return nil, err
	}
	return modelfile.Read(found, whole)
}

func choose(file *modelfile.File, tags []string) (*tfpb.MetaGraphDef, error) {
	graphs := file.Model.GetMetaGraphs()
	if len(tags) == 0 && len(graphs) == 1 || file.Frozen {
		return graphs[0], nil
	}
	if len(tags) == 0 {
		tags = []string{"serve"}
	}
	set := func(tags []string) string {
		return "{" + strings.Join(slices.Compact(slices.Sorted(slices.Values(tags))), ",") + "}"
	}
	var available []string
	for _, meta := range graphs {
		if set(meta.GetMetaInfoDef().GetTags()) == set(tags) {
			return meta, nil
		}
		available = append(available, set(meta.GetMetaInfoDef().GetTags()))
	}
	if modelfile.IsHubModule(filepath.Dir(file.Path)) {
		return nil, fmt.Errorf("%s has no graph with the tags %s:\n%w", file.Path, set(tags), &loader.Warning{
			Code: abi.HubModule, Message: "this is a module of TensorFlow 1's Hub", Remedy: modelfile.HubRemedy,
		})
	}
	return nil, escape.Errorf("%s has no graph with the tags %s: give one of its tag sets, %s",
		file.Path, set(tags), strings.Join(available, " or "))
}

func describe(file *modelfile.File, meta *tfpb.MetaGraphDef) *Model {
	survey := &plan.Model{Needs: needs.Of(graph.New(meta)), Frozen: file.Frozen, Path: file.Path}
	m := &Model{
		File: file.Path, Tags: meta.GetMetaInfoDef().GetTags(), SavedBy: survey.SavedBy,
		Signatures: map[string]Signature{}, Ops: maps.Clone(survey.Ops), survey: survey, checksum: file.Checksum,
	}
	if !file.Frozen {
		dir := filepath.Dir(file.Path)
		m.Dir, m.SourceDir, survey.Path = dir, dir, dir
		if len(file.Model.GetMetaGraphs()) > 1 {
			survey.ChosenTags = m.Tags
		}
		survey.PatternPath = modelfile.IsPattern(dir) && modelfile.HasCheckpoint(dir)
		if modelfile.NeedsHub(dir, meta) {
			survey.Flaws = append(survey.Flaws, plan.Flaw{Warning: abi.Warning{
				Code: abi.HubModule, Remedy: modelfile.HubRemedy,
				Message: "this is a module of TensorFlow 1's Hub: it would load, but its variables and tables would never be set",
			}})
		}
	}
	for _, key := range survey.Signatures {
		m.Signatures[key] = describeSignature(meta, key)
	}
	return m
}
