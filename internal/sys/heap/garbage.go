package heap

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbage is the smallest heap, counting its free space, for which a collection is worth its cost.
	leastGarbage = 16 << 20
	// mostToScan bounds that cost. With a larger heap to scan, the garbage from loading a model is a small share
	// anyway.
	mostToScan = 128 << 20
)

// ReleaseGarbage collects Go's garbage and gives its memory back to the system, if that is cheap. Parsing a graph
// leaves garbage of ten times its size, and a service that allocates little would not collect it for minutes.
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
