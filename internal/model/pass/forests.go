package pass

import (
	"github.com/opbridge-go/opbridge/internal/model/ydf"
	"github.com/opbridge-go/opbridge/internal/op/forest"
)

// readsForests reports whether the job replaces TensorFlow Decision Forests' ops with ours, which need the forests converted.
func (j *Job) readsForests() bool {
	_, spliced := j.Splice[forest.Load]
	return spliced
}

func readForests(r *run) (err error) {
	r.Forests, err = ydf.Convert(r.ctx, r.graph, r.Assets)
	return err
}
