package weights

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/opbridge-go/opbridge/internal/model/fold"
	"github.com/opbridge-go/opbridge/internal/tf/checkpoint"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Write writes the checkpoint that all of a model's graphs need, given the set of each. It holds one tensor at a time.
func Write(ctx context.Context, prefix string, sets ...*Set) error {
	w, err := checkpoint.Create(prefix)
	if err != nil {
		return err
	}
	defer w.Close()
	s, made := sets[0], map[string]*fold.Constant{}
	for _, set := range sets {
		maps.Copy(made, set.made)
	}
	for _, entry := range s.entries() {
		if made[entry.Name] == nil && slices.ContainsFunc(sets, func(set *Set) bool { return !set.dropped[entry.Name] }) {
			made[entry.Name] = &fold.Constant{Type: entry.Type, Shape: entry.Shape, Entry: entry.Name}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(made)) {
		if err := s.add(ctx, w, key, made[key]); err != nil {
			return err
		}
	}
	return w.Finish()
}

func (s *Set) add(ctx context.Context, w *checkpoint.Writer, key string, c *fold.Constant) error {
	if c.Entry == "" || c.Type == tfpb.DataType_DT_STRING || s.saved == nil {
		value, err := s.value(ctx, c)
		if err != nil {
			return err
		}
		return errors.Join(w.AddTensor(key, value), ctx.Err())
	}
	// Stream the entry, since a table of embeddings may be larger than memory.
	from, to := io.Pipe()
	streamed := make(chan error, 1)
	go func() {
		err := s.saved.Stream(ctx, to, c.Entry)
		to.CloseWithError(err)
		streamed <- err
	}()
	err := w.Add(checkpoint.Entry{Name: key, Type: c.Type, Shape: c.Shape}, nil, from)
	from.Close()
	if err != nil {
		<-streamed
		return err
	}
	return <-streamed
}
