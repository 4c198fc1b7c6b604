package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/catalog"
	"github.com/opbridge-go/opbridge/internal/modelfile"
	"github.com/opbridge-go/opbridge/internal/rewrite"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Conversion is what Convert did.
type Conversion struct {
	// Dir holds the new model.
	Dir string `json:"dir"`
	// Replaced counts the nodes of each op that were replaced.
	Replaced map[string]int `json:"replaced"`
	// Kept counts those of each custom op that remains, with KeepOtherOps.
	Kept map[string]int `json:"kept,omitempty"`
	// DroppedJIT says that jit_compile was taken off the model's functions,
	// because the TensorFlow at hand has no XLA and could not run them.
	DroppedJIT bool `json:"dropped_jit,omitempty"`
}

// ErrNotComposable is wrapped by Convert's error for a model with custom ops that have no composition.
var ErrNotComposable = errors.New("cannot be composed from stock ops")

// A ConvertOption changes a conversion.
type ConvertOption func(*convertSettings)

type convertSettings struct{ overwrite, keepOthers bool }

// Overwrite lets Convert replace a SavedModel at the destination.
func Overwrite() ConvertOption { return func(s *convertSettings) { s.overwrite = true } }

// KeepOtherOps leaves in place the custom ops that have no composition, for a
// server that has them, in place of refusing the model.
func KeepOtherOps() ConvertOption { return func(s *convertSettings) { s.keepOthers = true } }

// Convert writes to the folder out a copy of a SavedModel in which the ops of
// package ops are replaced by their compositions. The path is as for Open.
//
// All graphs and function bodies are converted. All else is kept, except the
// fingerprint, and a model in text format is written in binary. The source is
// not touched, and out appears whole or not at all. If out exists and is not
// empty, the error wraps fs.ErrExist.
//
// Convert needs a TensorFlow, for the definitions of stock ops, and registers nothing with it.
func Convert(ctx context.Context, path, out string, opts ...ConvertOption) (*Conversion, error) {
	var settings convertSettings
	for _, opt := range opts {
		opt(&settings)
	}
	file, err := read(path, true)
	if err != nil {
		return nil, err
	}
	if file.Frozen {
		return nil, fmt.Errorf("%s is a frozen graph, and only a SavedModel can be converted", file.Path)
	}
	source := filepath.Dir(file.Path)
	target, err := newTarget(source, out, settings.overwrite)
	if err != nil {
		return nil, err
	}
	tf, err := capi.Open()
	if err != nil {
		return nil, err
	}

	done := &Conversion{Dir: target.dir, Replaced: map[string]int{}, Kept: map[string]int{}}
	for _, meta := range file.Model.GetMetaGraphs() {
		if err := checkFiles(source, meta); err != nil {
			return nil, err
		}
		if err := rewrite.MetaGraph(ctx, meta, done.sort(meta, tf), tf.OpDef); err != nil {
			return nil, fmt.Errorf("cannot convert %s: %w", file.Path, err)
		}
		if lacksXLA(tf) && rewrite.Uncompile(meta.GetGraphDef()) {
			done.DroppedJIT = true
		}
	}
	if len(done.Kept) > 0 && !settings.keepOthers {
		return nil, fmt.Errorf("cannot convert %s: %s %w; serve the model through opbridge's loader, or convert "+
			"the other ops with --keep-other-ops", file.Path, strings.Join(slices.Sorted(maps.Keys(done.Kept)), ", "), ErrNotComposable)
	}
	graph, err := proto.MarshalOptions{Deterministic: true}.Marshal(file.Model)
	if err != nil {
		return nil, err
	}
	if len(graph) > modelfile.MaxBytes {
		return nil, fmt.Errorf("cannot convert %s: its graph would pass 2 GiB, the limit of the format", file.Path)
	}
	if err := target.write(ctx, file.Path, graph); err != nil {
		return nil, err
	}
	return done, nil
}

// sort counts a graph's custom ops, and returns those to replace.
func (c *Conversion) sort(meta *tfpb.MetaGraphDef, tf *capi.Runtime) map[string]rewrite.Form {
	ops := modelfile.Ops(meta.GetGraphDef())
	forms := rewrite.Forms(meta, ops)
	maps.DeleteFunc(forms, func(_ string, form rewrite.Form) bool { return form.Compose == nil })
	for name, count := range ops {
		origin, ours, def := abi.OriginOf(name), catalog.Lookup(name), tf.OpDef(name)
		_, composable := forms[name]
		switch {
		case composable:
			c.Replaced[name] += count
		case origin.Since != abi.Version{}: // a stock op that this runtime is too old for
		case def == nil || origin.Package != "" || ours != nil && ours.Fits(def):
			c.Kept[name] += count
		}
	}
	return forms
}

// lacksXLA recognises the builds of libtensorflow before 2.13 that have XLA's ops but not its compiler.
func lacksXLA(tf *capi.Runtime) bool {
	version, versionErr := abi.ParseVersion(tf.Version)
	launchers, err := tf.Kernels("XlaLaunch")
	return versionErr == nil && err == nil && version.Compare(abi.Version{Major: 2, Minor: 13}) < 0 &&
		!slices.ContainsFunc(launchers, func(k *tfpb.KernelDef) bool { return strings.HasPrefix(k.GetDeviceType(), "XLA_") })
}
