package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/stopflag"
	"github.com/opbridge-go/opbridge/internal/model/store"
	"github.com/opbridge-go/opbridge/internal/op/fused"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
)

// Options say how to prepare a model.
type Options struct {
	provide.Settings
	// ForCalls asks for a model whose steps can stop its loops, and compute only some outputs.
	ForCalls bool
}

// Model is the outcome of preparing a source.
type Model struct {
	*Source
	// Dir is the folder to load: the source's own, or a rewritten copy. It is "" for a frozen graph.
	Dir string
	// Provided is nil if the model is as it was opened, or no TensorFlow was found.
	Provided *provide.Result
	// Rewrites says how the copy differs, and Fusion what optimising did, if that was asked for.
	Rewrites []plan.Rewrite
	Fusion   *Fusion
	// Warnings are in addition to those in Provided. Problems lists why the model cannot run.
	Warnings, Problems []*abi.Warning
	// Ready says that it was prepared, and can run.
	Ready bool

	copy *store.Copy
	// flag is what stops the copy's loops. It is the zero value if there is none.
	flag stopflag.Flag
	// mostlyFused says that fused ops do most of the copy's work.
	mostlyFused bool
}

// IsMostlyFused reports whether fused ops do most of its work, whether it came so or was optimised here.
func (m *Model) IsMostlyFused() bool { return m.mostlyFused || fused.Prevail(m.Survey.Ops) }

// AsItIs returns the model with nothing provided or rewritten. It needs no Close.
func (s *Source) AsItIs() *Model {
	if s.Survey.Frozen {
		return &Model{Source: s}
	}
	return &Model{Source: s, Dir: s.Files.Dir}
}

// Prepare makes the model ready for a binding to load from Dir. If the version that was opened is gone, it takes
// the one that is there now. It returns a model with an error only to describe why that cannot run.
func (s *Source) Prepare(ctx context.Context, opts Options) (m *Model, err error) {
	err = s.withOneVersion(ctx, func(s *Source) error {
		m, err = s.prepare(ctx, opts)
		if err != nil {
			return err
		}
		if err := m.Verify(); err != nil {
			m.Close()
			m = nil
			return err
		}
		return nil
	})
	return m, err
}

func (s *Source) prepare(ctx context.Context, opts Options) (*Model, error) {
	files, err := s.Files.Open()
	if err != nil {
		return nil, err
	}
	defer files.Close()

	m := s.AsItIs()
	err = m.provide(ctx, files, opts)
	if err == nil && len(m.Problems) == 0 {
		m.rewrite(ctx, files)
	}
	// Discard the findings if the files changed or the context ended: they may be false.
	if interrupted := cmp.Or(ctx.Err(), files.Check()); interrupted != nil {
		m.Close()
		return nil, interrupted
	}
	if m.Provided == nil {
		return m, err
	}
	for _, warning := range slices.Concat(m.Warnings, m.Problems) {
		warning.Runtime = cmp.Or(warning.Runtime, m.Provided.Runtime.Version.String())
	}
	provide.LogOnce(ctx, opts.Logger, m.Warnings)
	causes := []error{err}
	for _, problem := range m.Problems {
		causes = append(causes, problem)
	}
	if err := errors.Join(causes...); err != nil {
		return m, fmt.Errorf("%s cannot run here:\n%w", s.Files.File(), err)
	}
	m.Ready = true
	return m, nil
}

// provide registers the ops that the model needs and, meanwhile, checks its weights.
func (m *Model) provide(ctx context.Context, files *snapshot.View, opts Options) (err error) {
	damage := make(chan *abi.Warning, 1)
	go func() { damage <- checkWeights(ctx, files, m.weights) }()

	request := plan.Request{Required: true, Model: m.Survey, ForCalls: opts.ForCalls, Optimize: opts.Optimize}
	m.Provided, err = provide.Run(ctx, request, opts.Settings)
	if m.Provided != nil {
		m.Problems = slices.Clone(m.Provided.Problems)
		if m.Provided.Passes.Fuse || m.Provided.NoFusion != "" {
			m.Fusion = &Fusion{Skipped: m.Provided.NoFusion}
		}
	}
	if problem := <-damage; problem != nil {
		m.Problems = append(m.Problems, problem)
	}
	return err
}

// Verify returns nil if whatever has been loaded from Dir so far is wholly of this version.
func (m *Model) Verify() error {
	if m.copy != nil && m.copy.Unmixable {
		return nil
	}
	return m.Files.CheckPath()
}

// Close releases any copy. It can be repeated.
func (m *Model) Close() {
	if m.copy != nil {
		m.copy.Close()
	}
}
