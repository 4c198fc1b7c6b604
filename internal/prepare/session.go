package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/opbridge-go/opbridge/internal/model/modelfile"
	"github.com/opbridge-go/opbridge/internal/model/signature"
	"github.com/opbridge-go/opbridge/internal/model/snapshot"
	"github.com/opbridge-go/opbridge/internal/model/store"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Session is a model that TensorFlow has loaded.
type Session struct {
	*capi.Session
	// Signatures are those of the graph that was loaded.
	Signatures map[string]*tfpb.SignatureDef

	source  *Source
	effects map[string]signature.Effects
	// stops holds, by signature, what can stop its steps.
	stops   map[string]capi.Stop
	waiters *waiters

	// The session was loaded from files or from copy. That one stays open, since the graph has paths to the assets in it.
	files *snapshot.View
	copy  *store.Copy
}

// LoadError is TensorFlow's own refusal to load a model.
type LoadError struct{ error }

// Unwrap returns TensorFlow's status.
func (e LoadError) Unwrap() error { return e.error }

// Load prepares the model and loads it. If the version that was opened is gone, it takes the one that is there now.
// The model that it returns needs no Close. It describes what was loaded or, with an error, why the model cannot run.
func (s *Source) Load(ctx context.Context, opts Options, config *tfpb.ConfigProto) (m *Model, session *Session, err error) {
	err = s.withOneVersion(ctx, func(s *Source) error {
		if err := s.CheckCallable(); err != nil {
			return err
		}
		prepared, err := s.prepare(ctx, opts)
		if err == nil {
			defer prepared.Close()
			session, err = prepared.Load(ctx, config)
		}
		if !errors.Is(err, snapshot.ErrChanged) {
			m = prepared
		}
		return err
	})
	return m, session, err
}

// CheckCallable returns an error if the model has no signature. Only a binding can call such a model, by its tensors'
// names.
func (s *Source) CheckCallable() error {
	switch {
	case s.Survey.Frozen:
		return fmt.Errorf("%s is a frozen graph, which has no signature to call: export it as a SavedModel", s.Files.File())
	case len(s.Signatures) > 0:
		return nil
	}
	problem := noSignature
	if len(s.Survey.Flaws) > 0 {
		problem = s.Survey.Flaws[0].Warning
	}
	return fmt.Errorf("%s cannot run here:\n%w", s.Files.File(), &problem)
}

// Load loads exactly this model, or fails. The session has a hold of its own on any copy.
func (m *Model) Load(ctx context.Context, config *tfpb.ConfigProto) (*Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tf, err := capi.Open()
	if err != nil {
		return nil, err
	}
	if missing := tf.Lacks(capi.Sessions); missing != nil {
		return nil, fmt.Errorf("TensorFlow %s lacks %s: use 2.8 or later", tf.Version, missing[0])
	}
	session := &Session{source: m.Source, effects: m.Survey.Effects(tf.OpDef), waiters: newWaiters()}
	session.stops = stopsOf(m.Survey.Needs, session.effects, m.flag)
	if m.copy != nil {
		err = session.loadCopy(tf, m, config)
	} else {
		err = session.loadSource(tf, m, config)
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

// loadSource loads the model's own files, through a descriptor of their folder. That path also has no [ or \, which
// TensorFlow would read as a pattern.
func (s *Session) loadSource(tf *capi.TensorFlow, m *Model, config *tfpb.ConfigProto) (err error) {
	s.files, err = m.Files.Open()
	if err != nil {
		return err
	}
	if m.Survey.Frozen {
		s.Session, err = loadFrozen(tf, s.files, config)
	} else {
		s.Session, s.Signatures, err = tf.LoadSavedModel(s.files.Path(), m.Tags, config)
	}
	if err != nil {
		err = LoadError{err}
	}
	return s.files.Outcome(err)
}

func loadFrozen(tf *capi.TensorFlow, files *snapshot.View, config *tfpb.ConfigProto) (*capi.Session, error) {
	file, err := modelfile.Read(files.Path(files.Graph), false)
	if err != nil {
		return nil, err
	}
	return tf.NewSession(file.Model.GetMetaGraphs()[0].GetGraphDef(), config, &tfpb.RunOptions{})
}

func (s *Session) loadCopy(tf *capi.TensorFlow, m *Model, config *tfpb.ConfigProto) (err error) {
	s.copy, err = m.copy.Share()
	if err != nil {
		return err
	}
	s.Session, s.Signatures, err = tf.LoadSavedModel(m.Dir, m.Tags, config)
	if err != nil {
		// Weights that the copy links to may have been replaced, and then fail their checksums.
		return cmp.Or(m.Files.CheckPath(), error(LoadError{err}))
	}
	return m.Verify()
}

// Close frees the session, and releases the model's files. It can be repeated, but not during a step.
func (s *Session) Close() {
	if s.Session != nil {
		s.free()
	}
	if s.files != nil {
		s.files.Close()
	}
	if s.copy != nil {
		s.copy.Close()
	}
}
