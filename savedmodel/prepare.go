package savedmodel

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/model/graph"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/pass"
	"github.com/opbridge-go/opbridge/internal/model/store"
	"github.com/opbridge-go/opbridge/internal/plan"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/loader"
)

// Prepare opens a model, as Open does with no tags, and makes it ready to run, as
// Model.Prepare does. It returns the model whenever that could be read.
func Prepare(ctx context.Context, path string, opts ...loader.Option) (*Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m, err := Open(path)
	if err != nil {
		return nil, err
	}
	return m, m.Prepare(ctx, opts...)
}

// fields guards those of every Model. It is not in the struct, which callers may copy.
var fields sync.Mutex

// errChanged means that the graph file is no longer the one that was surveyed.
var errChanged = errors.New("the model keeps changing while it is read: replace it by renaming a whole folder")

// Prepare provides the ops that the model needs, loading only the libraries that have
// them, and sets Report and Problems. Where that is not enough and a rewrite is, it sets
// Dir to a rewritten copy in the user's cache, and the report says what changed.
//
// If the model cannot run here, the error names every cause at once, and wraps a
// *loader.Warning for each. TensorFlow itself would accept some of these models, and
// fail at the first request or answer it wrongly. If only some signatures cannot run,
// and no op is missing, that is a warning.
//
// It is safe for concurrent use. It writes a field only to change it, so goroutines that
// prepare one model in the same way can each read it afterwards.
func (m *Model) Prepare(ctx context.Context, opts ...loader.Option) error {
	fields.Lock()
	next := *m
	fields.Unlock()

	err := next.prepare(ctx, opts)
	for tries := 1; errors.Is(err, errChanged) && tries < 3; tries++ {
		reopened, openErr := Open(next.SourceDir, next.Tags...)
		if openErr != nil {
			return openErr
		}
		next = *reopened
		err = next.prepare(ctx, opts)
	}

	fields.Lock()
	defer fields.Unlock()
	if m.checksum != next.checksum {
		*m = next
	}
	update(&m.Dir, next.Dir)
	update(&m.Report, next.Report)
	update(&m.Problems, next.Problems)
	return err
}

func update[T any](field *T, value T) {
	if !reflect.DeepEqual(*field, value) {
		*field = value
	}
}

// prepare is Prepare on a model that nobody else has.
func (m *Model) prepare(ctx context.Context, opts []loader.Option) (err error) {
	survey := m.survey
	if survey == nil {
		return errors.New("this Model did not come from Open or Prepare, so its graph is unknown: open it by its path")
	}
	m.Dir = m.SourceDir
	var planned *plan.Plan
	forModel := provide.Option[loader.Option](func(s *provide.Settings) {
		s.Model, s.Planned = survey, func(p *plan.Plan) { planned = p }
	})
	m.Problems = nil
	m.Report, err = loader.Require(ctx, nil, append(slices.Clip(opts), forModel)...)
	if m.Report == nil || ctx.Err() != nil && err != nil {
		return err
	}

	problems := planned.Problems
	if err == nil && len(problems) == 0 && (len(planned.Rewrites) > 0 || planned.Passes.Fuse) {
		copyErr := m.useCopy(ctx, planned)
		if errors.Is(copyErr, errChanged) || copyErr != nil && ctx.Err() != nil {
			return copyErr
		}
		if copyErr != nil && slices.ContainsFunc(planned.Rewrites, func(r plan.Rewrite) bool { return !r.Optional }) {
			problems = append(problems, cannotRewrite(m.Report, copyErr))
		} else if copyErr != nil && planned.Passes.Fuse {
			m.skipFusion(copyErr)
		}
	}
	if m.Dir == m.SourceDir {
		m.Report.Rewrites = nil
	}
	causes := []error{err}
	for _, problem := range problems {
		m.Problems, causes = append(m.Problems, *problem), append(causes, problem)
	}
	if err := errors.Join(causes...); err != nil {
		return fmt.Errorf("%s cannot run here:\n%w", m.File, err)
	}
	return nil
}

// useCopy points Dir at a copy of the model as a plan rewrites it.
func (m *Model) useCopy(ctx context.Context, planned *plan.Plan) error {
	rewrites := len(planned.Passes.Passes()) > 0
	file, err := modelfile.Read(m.File, rewrites)
	if err != nil {
		return err
	}
	if file.Checksum != m.checksum {
		return errChanged
	}
	var encoded []byte
	var result pass.Result
	if rewrites {
		encoded, result, err = rewrite(ctx, file, m.Tags, planned)
	}
	if err != nil {
		return err
	}
	fused := m.reportFusion(result)
	if !fused && len(planned.Rewrites) == 0 {
		return nil
	}
	dir, err := store.Put(ctx, store.Source{File: []byte(m.File), Checksum: m.checksum}, encoded)
	if err == nil {
		m.Dir = dir
	}
	return err
}

func rewrite(ctx context.Context, file *modelfile.File, tags []string, planned *plan.Plan) (encoded []byte, result pass.Result, err error) {
	meta, err := choose(file, tags)
	if err == nil {
		result, err = planned.Passes.Run(ctx, graph.New(meta))
	}
	if err == nil {
		encoded, err = file.Encode()
	}
	return encoded, result, err
}

func cannotRewrite(report *loader.Report, cause error) *loader.Warning {
	problem := &loader.Warning{
		Code: abi.NeedsConversion, Runtime: report.Runtime.Version.String(),
		Remedy: "Mend that cause: for want of a folder, set XDG_CACHE_HOME or TMPDIR to one that this process can write.",
	}
	var reasons []string
	for _, rewrite := range report.Rewrites {
		problem.Ops, reasons = append(problem.Ops, rewrite.Ops...), append(reasons, rewrite.Reason)
	}
	problem.Message = fmt.Sprintf("the model needs a rewritten copy (%s), but none could be made: %s",
		strings.Join(reasons, "; "), strings.ReplaceAll(cause.Error(), "\n", "; "))
	return problem
}
