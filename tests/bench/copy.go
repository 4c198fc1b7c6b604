package main

import (
	"bytes"
	"fmt"
	"time"
)

func init() { extras["Copy"] = measureCopy }

// measureCopy times the least that an activation could cost one core, outside TensorFlow.
func measureCopy(b *bench) (string, error) {
	from, to := bytes.Repeat([]byte{1}, 4*bertSize), make([]byte, 4*bertSize)
	times, err := b.interleave(func() (time.Duration, error) {
		return latency(func() error {
			copy(to, from)
			return nil
		})
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s µs for %d float32 elements, on one core", microseconds(times[0]), bertSize), nil
}
