// Package savedmodel finds out which ops a model needs, provides them, and
// converts models to stock TensorFlow.
//
//	model, err := savedmodel.Prepare(ctx, path)
//	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
package savedmodel

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/internal/tensor"
	"github.com/opbridge-go/opbridge/internal/tfpb"
	"github.com/opbridge-go/opbridge/loader"
)

// Model describes one graph of a SavedModel, or a frozen graph. It does not hold the graph itself.
type Model struct {
	// Dir and Tags are what to give to tf.LoadSavedModel. A frozen graph has neither.
	Dir  string   `json:"dir,omitempty"`
	Tags []string `json:"tags,omitempty"`
	// File holds the graph.
	File string `json:"file"`
	// SavedBy is the version of TensorFlow that wrote it, if that is recorded.
	SavedBy    string               `json:"saved_by,omitempty"`
	Signatures map[string]Signature `json:"signatures"`
	// Ops counts the nodes of each op, function bodies included.
	Ops map[string]int `json:"ops"`

	// Report is the loader's, after Prepare.
	Report *loader.Report `json:"report,omitempty"`
	// Problems lists, after Prepare, each reason why the model cannot run here.
	Problems []loader.Warning `json:"problems,omitempty"`

	uses []use
}

// Signature is a way to call a model.
type Signature struct {
	Inputs  map[string]Tensor `json:"inputs"`
	Outputs map[string]Tensor `json:"outputs"`
}

// Tensor is an input or output of a signature.
type Tensor struct {
	// Name is the tensor in the graph, as "node:index". It is empty for a sparse or ragged one.
	Name string `json:"name"`
	// Type is as NumPy spells it, such as "float32".
	Type string `json:"type"`
	// Shape has -1 for a dimension of any size. It is nil if the rank is unknown.
	Shape []int64 `json:"shape"`
}

// String returns the type and shape, as in "float32[?, 3]".
func (t Tensor) String() string {
	if t.Shape == nil {
		return t.Type + "[any shape]"
	}
	return t.Type + strings.NewReplacer(" ", ", ", "-1", "?").Replace(fmt.Sprint(t.Shape))
}

// String lists the inputs and outputs, one to a line, indented.
func (s Signature) String() string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(s.Inputs)) {
		lines = append(lines, fmt.Sprintf("  input  %s: %s", key, s.Inputs[key]))
	}
	for _, key := range slices.Sorted(maps.Keys(s.Outputs)) {
		lines = append(lines, fmt.Sprintf("  output %s: %s", key, s.Outputs[key]))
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
	meta := file.Model.GetMetaGraphs()[0]
	if !file.Frozen {
		if meta, err = choose(file, tags); err != nil {
			return nil, err
		}
		if err := checkFiles(filepath.Dir(file.Path), meta); err != nil {
			return nil, err
		}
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
	if len(tags) == 0 && len(graphs) == 1 {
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
	return nil, fmt.Errorf("%s has no graph with the tags %s: give one of its tag sets, %s",
		file.Path, set(tags), strings.Join(available, " or "))
}

func describe(file *modelfile.File, meta *tfpb.MetaGraphDef) *Model {
	m := &Model{
		File: file.Path, Tags: meta.GetMetaInfoDef().GetTags(), SavedBy: meta.GetMetaInfoDef().GetTensorflowVersion(),
		Signatures: map[string]Signature{}, Ops: modelfile.Ops(meta.GetGraphDef()),
	}
	if !file.Frozen {
		m.Dir = filepath.Dir(file.Path)
	}
	for key, def := range meta.GetSignatureDef() {
		// These two name ops for the loader to run, not ways to call the model.
		if key != "__saved_model_init_op" && key != "__saved_model_train_op" {
			m.Signatures[key] = Signature{tensors(def.GetInputs()), tensors(def.GetOutputs())}
		}
	}
	m.uses = findUses(meta, m.Ops)
	return m
}

func tensors(infos map[string]*tfpb.TensorInfo) map[string]Tensor {
	all := map[string]Tensor{}
	for key, info := range infos {
		// A reference type is its value's type plus 100.
		t := Tensor{Name: info.GetName(), Type: tensor.TypeName(info.GetDtype() % 100)}
		if shape := info.GetTensorShape(); shape != nil && !shape.GetUnknownRank() {
			t.Shape = []int64{}
			for _, dim := range shape.GetDim() {
				t.Shape = append(t.Shape, max(dim.GetSize(), -1))
			}
		}
		all[key] = t
	}
	return all
}
