package forests

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/internal/prepare"
	"github.com/opbridge-go/opbridge/internal/provide"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

// BenchmarkForests is for `make bench-forests`, which runs it on the TensorFlow that ydf-tf is built for.
func BenchmarkForests(b *testing.B) {
	root := b.TempDir()
	python(b, "ydf", "speed_models", root)
	vendor := harness.PythonPackage(b, "ydf", "ydf_tf")
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	names := []string{"boosted", "random"}

	// Ours are loaded first, since the vendor's library would take their place.
	ours := map[string]*loaded{}
	for _, name := range names {
		ours[name] = load(b, harness.LoadFrom(b, filepath.Join(root, name)), "")
	}
	for _, name := range names {
		theirs := load(b, ours[name].Fixture, vendor)
		converted, err := savedmodel.Convert(b.Context(), theirs.Model, filepath.Join(b.TempDir(), name))
		require.NoError(b, err)
		stock := *theirs.Fixture
		stock.Model = converted.Dir
		composed := load(b, &stock, vendor)
		for _, rows := range []int{1, 16, 1000} {
			b.Run(name+"/rows="+strconv.Itoa(rows), func(b *testing.B) {
				timeCalls(b, ours[name].caller(b, rows), theirs.caller(b, rows), composed.caller(b, rows))
			})
		}
		b.Run(name+"/load", func(b *testing.B) { timeLoads(b, ours[name].Dir, vendor) })
	}
}

type loaded struct {
	*harness.Fixture
	session *prepare.Session
}

// load uses the library in a folder, or with "" our own kernel.
func load(t testing.TB, f *harness.Fixture, library string) *loaded {
	settings, err := provide.NewSettings(func(s *provide.Settings) {
		s.Mode, s.LibraryPath, s.Libraries = "native", []string{filepath.Dir(harness.Library(t))}, strings.Fields(library)
	})
	require.NoError(t, err)
	tf, err := capi.Open()
	require.NoError(t, err)
	tf.GuardMemory() // as package inference does
	source, err := prepare.Open(t.Context(), f.Model, nil)
	require.NoError(t, err)
	model, session, err := source.Load(t.Context(), prepare.Options{Settings: settings}, &tfpb.ConfigProto{})
	require.NoError(t, err)
	require.Equal(t, library == "", len(model.Rewrites) > 0, "it runs on the wrong kernels")
	t.Cleanup(session.Close)
	return &loaded{f, session}
}

// caller returns a function that predicts the next rows at each call, so that no branch predictor learns them.
func (l *loaded) caller(t testing.TB, rows int) func() {
	signature, keys := l.session.Signatures["serving_default"], slices.Sorted(maps.Keys(l.Inputs))
	var feeds []string
	batches := make([][]tensor.Tensor, l.Inputs[keys[0]].Len()/rows)
	for _, key := range keys {
		feeds = append(feeds, signature.GetInputs()[key].GetName())
		for i := range batches {
			part := l.Inputs[key]
			if part.Shape = []int64{int64(rows)}; part.Strings != nil {
				part.Strings = part.Strings[i*rows:][:rows]
			} else {
				part.Data = part.Data[4*i*rows:][:4*rows]
			}
			batches[i] = append(batches[i], part)
		}
	}
	step, err := l.session.Session.Step(feeds, []string{signature.GetOutputs()["output"].GetName()})
	require.NoError(t, err)
	next := 0
	return func() {
		outputs, err := step.Run(batches[next])
		require.NoError(t, err)
		require.InDelta(t, l.Expected["output"].Float(next*rows), outputs[0].Float(0), l.Atol)
		next = (next + 1) % len(batches)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func timeCalls(b *testing.B, ours, theirs, converted func()) {
	turn := func(call func()) float64 {
		call()
		start, calls := time.Now(), 0.0
		for ; time.Since(start) < 40*time.Millisecond; calls++ {
			call()
		}
		return time.Since(start).Seconds() * 1e6 / calls
	}
	var own, vendors, stocks, ratios []float64
	for b.Loop() {
		a, v := turn(ours), turn(theirs)
		own, vendors, ratios = append(own, a), append(vendors, v), append(ratios, v/a)
	}
	for range 3 {
		stocks = append(stocks, turn(converted))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(own), "opbridge-µs")
	b.ReportMetric(median(vendors), "ydf-tf-µs")
	b.ReportMetric(median(stocks), "converted-µs")
	b.ReportMetric(median(ratios), "times-as-fast")
}

// timeLoads gives each load a process. Ours is timed with an empty cache, and again with the copy that this leaves.
func timeLoads(b *testing.B, dir, vendor string) {
	figures := map[string][]float64{}
	for b.Loop() {
		cache := b.TempDir()
		for _, turn := range [][2]string{{"first", ""}, {"later", ""}, {"ydf-tf", vendor}} {
			out := filepath.Join(cache, "costs")
			result := harness.Run(b, []string{"XDG_CACHE_HOME=" + cache}, os.Args[0], "-test.run=^$", "-test.bench=OneLoad", "-test.benchtime=1x", dir, turn[1], out)
			require.Zero(b, result.Code, result)
			var costs map[string]float64
			require.NoError(b, json.Unmarshal(harness.Read(b, out), &costs))
			for unit, value := range costs {
				figures[turn[0]+"-"+unit] = append(figures[turn[0]+"-"+unit], value)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// BenchmarkOneLoad is the process of timeLoads. Its arguments are a forest's folder, the library, and a file for the costs.
func BenchmarkOneLoad(b *testing.B) {
	megabytes := func(field string) float64 {
		size, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(harness.Read(b, "/proc/self/status"))[1]))
		require.NoError(b, err)
		return float64(size) / 1e3
	}
	dir, library := flag.Arg(0), flag.Arg(1)
	// This pays for starting TensorFlow and the library.
	load(b, harness.LoadFrom(b, filepath.Join(dir, "../tiny")), library).caller(b, 1)()
	f := harness.LoadFrom(b, dir)
	debug.FreeOSMemory()
	harness.Write(b, "5", "/proc/self/clear_refs") // resets the peak
	resident, start := megabytes("VmRSS"), time.Now()
	forest := load(b, f, library)
	forest.caller(b, 1)()
	costs := map[string]float64{"ms": time.Since(start).Seconds() * 1e3, "MB": megabytes("VmRSS") - resident, "peak-MB": megabytes("VmHWM") - resident}
	forest.session.Close()
	debug.FreeOSMemory()
	costs["closed-MB"] = megabytes("VmRSS") - resident
	encoded, err := json.Marshal(costs)
	require.NoError(b, err)
	harness.Write(b, encoded, flag.Arg(2))
}
