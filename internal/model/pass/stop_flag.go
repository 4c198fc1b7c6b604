package pass

import "github.com/opbridge-go/opbridge/internal/model/stopflag"

// addStopFlag applies package stopflag.
func addStopFlag(r *run) error {
	r.Flag = stopflag.Add(r.graph)
	return nil
}
