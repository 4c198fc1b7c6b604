package heap

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage is how much Go must hold for a collection to be worth its work.
	leastGarbage = 16 << 20
	// mostToScan bounds that work. Beside a larger heap, the garbage of loading a model is not noticed.
	mostToScan = 128 << 20
)

// ReleaseGarbage collects Go's garbage and gives its memory back to the system, where that is cheap. Reading a graph
// leaves ten times its size, and a service that makes little garbage of its own would keep that for minutes.
func ReleaseGarbage() {
	samples := []metrics.Sample{
		{Name: "/gc/gogc:percent"}, {Name: "/gc/scan/heap:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	if collects := value(0) >= 0; collects && value(1) <= mostToScan && value(2)+value(3) >= leastGarbage {
		debug.FreeOSMemory()
	}
}
