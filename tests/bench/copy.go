package main

import (
	"bytes"
	"fmt"
	"time"
)

func init() { extras["Copy"] = measureCopy }

// measureCopy times the least that an activation could cost, outside TensorFlow. Half the tensor
// is a core's share of two, and takes less than half as long, since more of it stays in the cache.
func measureCopy(b *bench) (string, error) {
	copying := func(elements int) timer {
		from, to := bytes.Repeat([]byte{1}, 4*elements), make([]byte, 4*elements)
		return func() (time.Duration, error) {
			return latency(func() error {
				copy(to, from)
				return nil
			})
		}
	}
	times, err := b.interleave(copying(bertSize), copying(bertSize/2))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s µs for %d float32 elements on one core, and %s for half of them",
		microseconds(times[0]), bertSize, microseconds(times[1])), nil
}
