// Package threads holds how many threads one call of a kernel may use. Like TensorFlow's intra-op thread count, it is a
// single setting for the whole process.
package threads

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

var limit atomic.Int32

// SetLimit sets the count. 0 is automatic.
func SetLimit(count int) { limit.Store(int32(min(count, math.MaxInt32))) }

// Limit returns what SetLimit was last given, or 0.
func Limit() int { return int(limit.Load()) }

// ForGo returns how many goroutines may work on one call of a Go kernel: the limit, or else
// $TF_NUM_INTRAOP_THREADS, but no more than can run at once.
func ForGo() int { return allowed(Limit(), variable(), runtime.GOMAXPROCS(0)) }

// variable is read once, as TensorFlow and the native kernels read it.
var variable = sync.OnceValue(func() string { return os.Getenv("TF_NUM_INTRAOP_THREADS") })

func allowed(limit int, variable string, cores int) int {
	if limit == 0 && variable != "" {
		limit, _ = strconv.Atoi(variable) // 0 if it is not a number
	}
	if limit <= 0 {
		return cores
	}
	return min(limit, cores)
}
