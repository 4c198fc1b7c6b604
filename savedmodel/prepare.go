package savedmodel

import (
	"context"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/loader"
)

// Prepare opens a model, as Open does with no tags, and makes it ready to run, as
// Model.Prepare does. It returns the model whenever that could be read.
func Prepare(ctx context.Context, path string, opts ...loader.Option) (*Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m, err := open(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	return m, m.Prepare(ctx, opts...)
}

// Prepare checks the model's weights, provides the ops that it needs, loading only the libraries
// that have them, and sets Report and Problems. Where that is not enough and a rewrite is, it sets
// Dir to a rewritten copy in the user's cache, and the report says what changed. The copy stays until Close.
//
// It prepares the version that Open read. If that is gone, it opens the path
// again, and all the fields then describe the version that is there now.
//
// If the model cannot run here, the error names every cause at once, and wraps a
// *loader.Warning for each. TensorFlow itself would accept some of these models, and
// fail at the first request or answer it wrongly. If only some signatures cannot run,
// and no op is missing, that is a warning. A model that was prepared before is left as it was by an error.
//
// It is safe for concurrent use. It writes a field only to change it, so goroutines that
// prepare one model in the same way can each read it afterwards.
func (m *Model) Prepare(ctx context.Context, opts ...loader.Option) error {
	core, err := m.Core()
	if err != nil {
		return err
	}
	settings, err := provide.NewSettings(opts...)
	if err != nil {
		return err
	}
	prepared, err := core.Prepare(ctx, prepare.Options{Settings: settings})
	if err == nil {
		m.owned.add(prepared)
	}
	m.SetCore(prepared)
	return err
}

// add records a prepared model for Close. Earlier ones stay open, since a binding may still be loading from their folders.
func (o *owned) add(prepared *prepare.Model) {
	o.Lock()
	defer o.Unlock()
	if earlier := o.byDir[prepared.Dir]; earlier != nil {
		earlier.Close()
	}
	o.byDir[prepared.Dir] = prepared
}

// Verify is for after a binding's own load. It returns nil if what was loaded from Dir is wholly the
// version that was prepared. Otherwise its error wraps ErrChanged: close the session, and prepare again.
func (m *Model) Verify() error {
	core, err := m.Core()
	if err != nil {
		return err
	}
	return core.Verify()
}

// Close releases every rewritten copy that Prepare has set Dir to. Call it once no session that was loaded from
// those is in use, since a call may read an asset. It can be repeated, also on a nil Model, and its error is nil.
func (m *Model) Close() error {
	if m == nil || m.owned == nil {
		return nil
	}
	m.owned.Lock()
	defer m.owned.Unlock()
	for _, prepared := range m.owned.byDir {
		prepared.Close()
	}
	clear(m.owned.byDir)
	return nil
}
