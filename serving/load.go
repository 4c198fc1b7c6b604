package serving

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// load loads and warms up a version. It fails if the files change meanwhile, or if the model is unfit to take calls.
func (s *Set) load(ctx context.Context, files snapshot.Stamp) (*inference.Model, error) {
	if err := s.settle(ctx, files); err != nil {
		return nil, err
	}
	select {
	case s.loading <- struct{}{}:
		defer func() { <-s.loading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	model, err := s.open(ctx, files.Dir)
	if changed := unchanged(files); changed != nil {
		err = changed
	} else if ctx.Err() != nil { // the warm-up was cut short
		err = ctx.Err()
	} else if err == nil {
		err = unfit(model.Info())
	}
	if err != nil && model != nil {
		s.work.Go(func() { _ = model.Close() }) // it may have to wait for a warm-up request
		return nil, err
	}
	return model, err
}

// settle waits until the files have been left alone for a while, in case a copy is still in progress. Most half-copied
// versions would fail to load anyway, but one with half a vocabulary would load and answer wrongly.
func (s *Set) settle(ctx context.Context, files snapshot.Stamp) error {
	quiet := time.Second
	if s.opts.Poll > 0 {
		quiet = min(quiet, s.opts.Poll)
	}
	// A file server's clock may be ahead of ours.
	select {
	case <-time.After(min(quiet-time.Since(files.Changed()), quiet)):
		return unchanged(files)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func unchanged(files snapshot.Stamp) error {
	if files.Equal(snapshot.StampOf(files.Dir)) {
		return nil
	}
	return escape.Errorf("the model in %s %w: it will load once it is whole", files.Dir, savedmodel.ErrChanged)
}

func (s *Set) open(ctx context.Context, dir string) (_ *inference.Model, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("opbridge failed on the model, which is a bug in it: %v\n%s", cause, debug.Stack())
		}
	}()
	if modelfile.In(dir) == "" { // Open would look for numbered versions in it
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot open the model: %w", err)
		}
		return nil, &abi.Warning{
			Code: abi.DamagedModel, Message: escape.Sprintf("%s has no %s", dir, modelfile.BinaryName),
			Remedy: escape.Sprintf("Finish copying it; %s", modelfile.Advise(dir, entries)),
		}
	}
	saved, err := savedmodel.Open(dir, s.opts.Tags...)
	if err != nil {
		return nil, err
	}
	return inference.LoadModel(ctx, saved, &s.opts.Inference)
}

// unfit returns the first of a model's warnings that means that calls will fail, or nil. For inference.Load those are only
// warnings, but a version that has one must not replace a good version.
func unfit(info *savedmodel.Model) error {
	if info.Report == nil {
		return nil
	}
	for _, warning := range info.Report.Warnings {
		if warning.Code == abi.WarmUpFailed || slices.Contains(warning.Signatures, signature.Default) {
			return &warning
		}
	}
	return nil
}
