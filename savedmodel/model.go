// Package savedmodel finds out which ops a model needs, provides them, and
// converts models to stock TensorFlow.
//
//	model, err := savedmodel.Prepare(ctx, path)
//	if err != nil {
//		return err
//	}
//	defer model.Close()
//	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
//
// Open works on any system. The rest needs Linux, and elsewhere returns an error
// that wraps errors.ErrUnsupported.
package savedmodel

import (
	"context"
	"sync"

	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/loader"
)

// ErrChanged is wrapped by the error when a model's files were replaced while they
// were read, and no whole version could be had. Trying again later may succeed.
var ErrChanged = snapshot.ErrChanged

// Model describes one graph of one version of a SavedModel, or a frozen graph. It does not hold the graph itself.
type Model struct {
	// Dir and Tags are what to give to tf.LoadSavedModel. A frozen graph has neither.
	// Dir is the model's own folder, unless Prepare had to rewrite the model: then it is a copy.
	Dir  string   `json:"dir,omitempty"`
	Tags []string `json:"tags,omitempty"`
	// SourceDir is the model's own folder, which is never changed, and File holds the graph there.
	// Links in the path are resolved, so repointing one does not change what these mean.
	SourceDir string `json:"source_dir,omitempty"`
	File      string `json:"file"`
	// SavedBy is the version of TensorFlow that wrote it, if that is recorded.
	SavedBy string `json:"saved_by,omitempty"`
	// Signatures are those of the prepared model. If it was saved with none, they are its saved functions.
	Signatures map[string]Signature `json:"signatures"`
	// Ops counts the nodes of each op, function bodies included.
	Ops map[string]int `json:"ops"`

	// Report is the loader's, after Prepare.
	Report *loader.Report `json:"report,omitempty"`
	// Problems lists, after Prepare, each reason why the model cannot run here.
	Problems []loader.Warning `json:"problems,omitempty"`

	// core is the internal model from which the fields were filled.
	core *prepare.Model
	// owned is a pointer, since callers may copy a Model. It is nil in one that they made themselves.
	owned *owned
}

// owned holds, by folder, what Prepare has made and Close has not released. Its lock also guards the Model's fields.
type owned struct {
	sync.Mutex
	byDir map[string]*prepare.Model
}

// Open reads a model, without TensorFlow. The path is a SavedModel's folder or
// its saved_model.pb or .pbtxt, a TensorFlow Serving folder, which means its
// highest version, or a frozen GraphDef.
//
// Tags choose among a SavedModel's graphs. With none, Open takes the graph
// tagged "serve", or else the only one.
//
// A graph file can have up to 2 GiB, and messages nested 100 deep.
func Open(path string, tags ...string) (*Model, error) { return open(context.Background(), path, tags) }

func open(ctx context.Context, path string, tags []string) (*Model, error) {
	source, err := prepare.Open(ctx, path, tags)
	if err != nil {
		return nil, err
	}
	m := &Model{}
	m.SetCore(source.AsItIs())
	return m, nil
}
