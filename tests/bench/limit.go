package main

/*
#cgo CFLAGS: -O2 -march=native

#if defined(__AVX512F__)
enum { kLanes = 16, kSums = 16 };
#elif defined(__AVX__)
enum { kLanes = 8, kSums = 12 };
#else
enum { kLanes = 4, kSums = 14 };
#endif
typedef float Vector __attribute__((vector_size(4 * kLanes)));

static volatile Vector sink;

// Returns how many multiply-adds it did. They touch no memory, and enough are independent to fill every unit.
static long multiply(long turns) {
  Vector factor = sink, sums[kSums];
  for (int i = 0; i < kSums; i++) sums[i] = sink;
  for (long turn = 0; turn < turns; turn++) {
#pragma GCC unroll 16
    for (int i = 0; i < kSums; i++) sums[i] += sums[i] * factor;
  }
  for (int i = 0; i < kSums; i++) sink = sums[i];
  return turns * kSums * kLanes;
}

// Returns how many bytes it read. It follows several streams, as one leaves a core's memory requests partly unused.
static long scan(const unsigned char* memory, long bytes, long times) {
  enum { kStreams = 4 };
  const volatile Vector* vectors = (const Vector*)memory;
  long length = bytes / sizeof(Vector) / kStreams;
  for (long time = 0; time < times; time++) {
    for (long i = 0; i < length; i++) {
#pragma GCC unroll 4
      for (int stream = 0; stream < kStreams; stream++) (void)vectors[stream * length + i];
    }
  }
  return times * length * kStreams * sizeof(Vector);
}
*/
import "C"

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A limit measures the time that this machine needs for a call's arithmetic, or to read its weights.
type limit struct {
	MultiplyAdds, WeightBytes int
	// weights is as large as the model's, so that it fits the same caches.
	weights []byte
	// peak and bandwidth are the most multiply-adds and bytes a second that any turn reached.
	peak, bandwidth float64
}

// newLimit reads the work of the call whose inputs are in a folder.
func newLimit(inputs string) (*limit, error) {
	l := &limit{}
	data, err := os.ReadFile(filepath.Join(inputs, "work.json"))
	if err := cmp.Or(err, json.Unmarshal(data, l)); err != nil {
		return nil, err
	}
	l.weights, err = syscall.Mmap(-1, 0, l.WeightBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return nil, err
	}
	_ = syscall.Madvise(l.weights, syscall.MADV_HUGEPAGE) // a machine without them has the lower limit
	for i := 0; i < len(l.weights); i += os.Getpagesize() {
		l.weights[i] = 1 // or all would be the one page of zeros
	}
	return l, nil
}

func (l *limit) close() { _ = syscall.Munmap(l.weights) }

// measure takes one turn, and returns the limit so far.
func (l *limit) measure() (time.Duration, error) {
	l.peak = max(l.peak, rate(func(int) C.long { return C.multiply(100_000) }))
	share := len(l.weights) / runtime.NumCPU() &^ 63
	l.bandwidth = max(l.bandwidth, rate(func(core int) C.long {
		return C.scan((*C.uchar)(&l.weights[core*share]), C.long(share), C.long(1+(16<<20)/share))
	}))
	return l.time(), nil
}

func (l *limit) time() time.Duration {
	return time.Duration(max(float64(l.MultiplyAdds)/l.peak, float64(l.WeightBytes)/l.bandwidth) * float64(time.Second))
}

// rate returns how much work all the cores together do in a second.
func rate(work func(core int) C.long) float64 {
	var cores sync.WaitGroup
	var total atomic.Int64
	for core := range runtime.NumCPU() {
		cores.Go(func() {
			done, start := 0.0, time.Now()
			for time.Since(start) < modelBurst/3 {
				done += float64(work(core))
			}
			total.Add(int64(done / time.Since(start).Seconds()))
		})
	}
	cores.Wait()
	return float64(total.Load())
}
