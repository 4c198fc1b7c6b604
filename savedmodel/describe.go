package savedmodel

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/loader"
)

// Core is only for package inference. It returns the internal model from which the fields were filled.
func (m *Model) Core() (*prepare.Model, error) {
	if m.owned == nil {
		return nil, errors.New("this Model did not come from Open or Prepare, so its graph is unknown: open it by its path")
	}
	m.owned.Lock()
	defer m.owned.Unlock()
	return m.core, nil
}

// SetCore is only for package inference. It fills the fields from a prepared model. It does nothing if that is nil, or if
// that cannot run and this Model was prepared successfully before.
func (m *Model) SetCore(core *prepare.Model) {
	if m.owned == nil {
		m.owned = &owned{byDir: map[string]*prepare.Model{}}
	}
	m.owned.Lock()
	defer m.owned.Unlock()
	if core == nil || m.core != nil && m.core.Ready && !core.Ready {
		return
	}
	if m.core == nil || m.core.Source != core.Source {
		m.describeSource(core.Source)
	}
	m.core = core
	report := loader.ReportOf(core.Provided)
	if report != nil {
		report.Rewrites, report.Fusion = describeRewrites(core.Rewrites), describeFusion(core.Fusion)
		report.Warnings = appendWarnings(report.Warnings, core.Warnings)
	}
	update(&m.Dir, core.Dir)
	update(&m.Report, report)
	update(&m.Problems, appendWarnings(nil, core.Problems))
}

func appendWarnings(described []loader.Warning, more []*loader.Warning) []loader.Warning {
	for _, warning := range more {
		described = append(described, *warning)
	}
	return described
}

func (m *Model) describeSource(source *prepare.Source) {
	signatures := map[string]Signature{}
	for key, s := range source.Signatures {
		signatures[key] = describeSignature(s)
	}
	update(&m.Tags, slices.Clone(source.Tags))
	update(&m.SourceDir, source.AsItIs().Dir)
	update(&m.File, source.Files.File())
	update(&m.SavedBy, source.Survey.SavedBy)
	update(&m.Signatures, signatures)
	update(&m.Ops, maps.Clone(source.Survey.Ops))
}

// update writes a field only if its value changes, since another goroutine may be reading it.
func update[T any](field *T, value T) {
	if !reflect.DeepEqual(*field, value) {
		*field = value
	}
}

func describeRewrites(rewrites []plan.Rewrite) (described []loader.Rewrite) {
	for _, r := range rewrites {
		described = append(described, loader.Rewrite{Ops: slices.Clone(r.Ops), Change: r.Change, Reason: r.Reason})
	}
	return described
}

func describeFusion(fusion *prepare.Fusion) *loader.Fusion {
	if fusion == nil {
		return nil
	}
	described := &loader.Fusion{Fused: map[string]int{}, Skipped: fusion.Skipped}
	maps.Copy(described.Fused, fusion.Fused)
	for _, unfused := range fusion.Unfused {
		described.Unfused = append(described.Unfused, loader.Unfused(unfused))
	}
	return described
}
