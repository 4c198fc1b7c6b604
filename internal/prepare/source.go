// Package prepare takes a model through its stages, each made from the one before:
//
//	path → Source → Model → Session
//
// A Source is one version, surveyed. A Model is that version made ready to load, and owns any
// rewritten copy. A Session has it loaded. Each is immutable, and closes what it made.
package prepare

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/mend"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/needs"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/state"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Source is one graph of one version of a model. It holds neither the graph itself nor anything open.
type Source struct {
	Files *snapshot.Snapshot
	Tags  []string
	// Survey and Signatures are of the graph as package mend leaves it.
	Survey     *plan.Model
	Signatures map[string]*signature.Signature

	// path and askedTags are Open's arguments, kept to open the model again if its files change.
	path      string
	askedTags []string
	weights   weightsAsked
}

// Open reads the version of a model that a path means now. It needs no runtime.
// The path is as for modelfile.Find. With no tags, it takes the graph tagged "serve", or else the only one.
func Open(ctx context.Context, path string, tags []string) (source *Source, err error) {
	err = snapshot.Retry(func() error {
		source, err = open(ctx, path, tags)
		return err
	})
	return source, err
}

func open(ctx context.Context, path string, tags []string) (*Source, error) {
	files, err := snapshot.Take(ctx, path, snapshot.Loaded)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	source, err := read(ctx, files, tags)
	if err := files.Outcome(err); err != nil {
		return nil, err
	}
	source.askedTags = slices.Clone(tags)
	source.path, err = filepath.Abs(path)
	return source, err
}

func read(ctx context.Context, files *snapshot.View, tags []string) (*Source, error) {
	file, err := modelfile.Read(files.Path(files.Graph), false)
	if err != nil {
		return nil, err
	}
	meta, err := choose(files, file, tags)
	if err != nil {
		return nil, err
	}
	g := graph.New(meta)
	s := survey(g, file.Frozen)
	s.Files, s.Survey.Path = files.Snapshot, files.File()
	if file.Frozen {
		return s, s.surveyForests(ctx, files, g)
	}
	s.Survey.Path, s.Survey.PatternPath = files.Dir, modelfile.IsPattern(files.Dir) && hasCheckpoint(files.Snapshot)
	if len(file.Model.GetMetaGraphs()) > 1 {
		s.Survey.ChosenTags = s.Tags
	}
	if modelfile.IsHubModule(files.Path()) && needsHub(meta) {
		s.Survey.Flaws = []plan.Flaw{{Warning: hubModule}}
	}
	if err := checkPresence(files, g); err != nil {
		return nil, err
	}
	return s, s.surveyForests(ctx, files, g)
}

// survey finds out all that the graph alone can tell. It first mends the graph in memory, so that it judges the graph that
// will run. Only preparing writes the mends to a copy.
func survey(g *graph.Graph, frozen bool) *Source {
	s := &Source{Tags: g.Meta.GetMetaInfoDef().GetTags(), Survey: &plan.Model{Frozen: frozen, HasAssets: len(modelfile.Assets(g.Meta)) > 0}}
	var unset []state.Fault
	if !frozen {
		s.Survey.Mends, unset = mendState(g)
		s.weights = weightsOf(g)
	}
	s.Survey.Needs, s.Survey.SharesOutputs = needs.Of(g), len(signature.SharedOutputs(g)) > 0
	s.Survey.Flaws = flawsOf(g, s.Survey.Signatures, unset)
	s.Signatures = signature.Read(g, s.Survey.Signatures)
	return s
}

// mendState mends a graph, and returns the changes, and the variables and tables that nothing sets even after them.
func mendState(g *graph.Graph) (rewrites []plan.Rewrite, unset []state.Fault) {
	unset = state.Unset(g)
	rewrites = mended(g)
	if rewrites == nil {
		return nil, unset
	}
	// If only some signatures read unset state, only those need the mends. The others can run where no copy can be
	// written.
	var stopped []string
	for _, fault := range unset {
		stopped = append(stopped, fault.Signatures...)
	}
	for i := range rewrites {
		rewrites[i].Optional, rewrites[i].Rescues = len(stopped) > 0, stopped
	}
	return rewrites, state.Unset(g)
}

// mended mends a graph, and returns what that changed.
func mended(g *graph.Graph) (rewrites []plan.Rewrite) {
	for _, change := range mend.Apply(g) {
		rewrites = append(rewrites, plan.Rewrite{Change: change.What, Reason: change.Reason})
	}
	return rewrites
}

func choose(files *snapshot.View, file *modelfile.File, tags []string) (*tfpb.MetaGraphDef, error) {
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
	if modelfile.IsHubModule(files.Path()) {
		return nil, fmt.Errorf("%s has no graph with the tags %s:\n%w", files.File(), set(tags), &abi.Warning{
			Code: abi.HubModule, Message: "this is a module of TensorFlow 1's Hub", Remedy: hubModule.Remedy,
		})
	}
	return nil, escape.Errorf("%s has no graph with the tags %s: give one of its tag sets, %s",
		files.File(), set(tags), strings.Join(available, " or "))
}

// withOneVersion runs work on the source. If the files change meanwhile, it opens the path again, and retries with the new
// version.
func (s *Source) withOneVersion(ctx context.Context, work func(*Source) error) error {
	next := s
	return snapshot.Retry(func() (err error) {
		if next == nil {
			next, err = open(ctx, s.path, s.askedTags)
		}
		if err == nil {
			err = work(next)
		}
		next = nil
		return err
	})
}
