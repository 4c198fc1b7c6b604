package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
)

// A model is a folder that models.py wrote, and the shapes of its calls.
type model struct {
	name, folder string
	shapes       []string
}

var (
	mainModels = []model{
		{"MiniLM", "minilm", []string{"1x16", "1x128", "8x128"}},
		{"distilgpt2", "distilgpt2", []string{"1x64"}},
		{"ResNet50", "resnet50", []string{"1"}},
		{"MobileNetV2", "mobilenet_v2", []string{"1"}},
		{"Bidirectional LSTM", "bilstm", []string{"1x128"}},
		{"Ranker", "ranker", []string{"1", "256"}},
	}
	otherModels = []model{
		{"EfficientNetB0", "efficientnet_b0", []string{"1"}},
		{"MobileNetV3", "mobilenet_v3", []string{"1"}},
		{"ViT-S/16", "vit", []string{"1"}},
	}
)

func (m model) path(name string) string {
	return filepath.Join(os.Getenv("BENCH_MODELS"), m.folder, name)
}

func (m model) rowName(shape string) string {
	if !strings.Contains(shape, "x") {
		return m.name + ", batch " + shape
	}
	return m.name + ", " + strings.ReplaceAll(shape, "x", "×")
}

// A modelBench prints the tables of whole models.
type modelBench struct {
	*bench
	// scratch holds the results to compare, and is the workers' cache.
	scratch string
}

// printModels chooses rows by names such as "models/peers/MiniLM, 1×16".
func (b *bench) printModels(chosen *regexp.Regexp) error {
	scratch, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	tables := modelBench{b, scratch}
	for _, table := range []struct {
		name   string
		models []model
		print  func([]model) error
	}{
		{"peers", mainModels, tables.printPeers},
		{"others", otherModels, tables.printPeers},
		{"settings", mainModels, tables.printSettings},
		{"costs", mainModels, tables.printCosts},
	} {
		var models []model
		for _, m := range table.models {
			m.shapes = slices.DeleteFunc(slices.Clone(m.shapes), func(shape string) bool {
				return !chosen.MatchString("models/" + table.name + "/" + m.rowName(shape))
			})
			if len(m.shapes) > 0 {
				models = append(models, m)
			}
		}
		if len(models) > 0 {
			if err := table.print(models); err != nil {
				return err
			}
			fmt.Println()
		}
	}
	return nil
}

func printHeading(columns ...string) {
	printRow(columns...)
	fmt.Println("|---" + strings.Repeat("|--:", len(columns)-1) + "|")
}

func printRow(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

// milliseconds has three figures.
func milliseconds(d time.Duration) string {
	ms := d.Seconds() * 1e3
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(ms)))), ms)
}

// A contest is one model in several engines, of which the first is stock TensorFlow.
type contest struct {
	modelBench
	model   model
	workers []*modelProcess
}

// eachShape starts the engines on a model, and calls row once they agree on a shape's results.
func (b modelBench) eachShape(m model, engines []engine, env []string, row func(c contest, shape string) error) error {
	c := contest{modelBench: b, model: m}
	for _, e := range engines {
		worker, err := m.start(e, b.scratch, env...)
		if err != nil {
			return err
		}
		defer worker.stop()
		c.workers = append(c.workers, worker)
	}
	for _, shape := range m.shapes {
		err := c.check(shape)
		if err == nil {
			err = row(c, shape)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.rowName(shape), err)
		}
	}
	return nil
}

// modelBurst is how long one timing of a model lasts at least.
const modelBurst = 100 * time.Millisecond

// time records and returns the time of a call in each engine, and then that of each further timer.
func (c contest) time(name, shape string, callers int, limit time.Duration, further ...timer) ([]time.Duration, error) {
	var timers []timer
	for _, worker := range c.workers {
		timers = append(timers, func() (time.Duration, error) {
			resp, err := worker.ask(modelRequest{Inputs: c.model.path(shape), Callers: callers, Burst: modelBurst})
			return resp.PerCall, err
		})
	}
	times, err := takeTurns(c.rounds, limit, append(timers, further...))
	if err != nil {
		return nil, err
	}
	for i, worker := range c.workers {
		c.records = append(c.records, record{name: name, variant: string(worker.engine), runtime: worker.runtime, time: times[i]})
	}
	return times, nil
}

// check holds every value that an engine gives to stock TensorFlow's.
func (c contest) check(shape string) error {
	var want map[string]tensor.Tensor
	for _, worker := range c.workers {
		got, err := c.results(worker, shape)
		if err != nil {
			return err
		}
		if want == nil {
			want = got
		}
		// Another engine need not give every output, as the check only shows that it times the same computation. Xenova's MiniLM has no pooler.
		tolerance, needed := 1e-3, 1
		if worker.engine == optimizedEngine {
			tolerance, needed = 1e-4, len(want)
		}
		for key := range want {
			if _, given := got[key]; given {
				needed--
				if share := difference(got[key], want[key]); !(share <= tolerance) {
					return fmt.Errorf("%s: %s differs by %.2g of stock TensorFlow's largest value", worker.engine, key, share)
				}
			}
		}
		if needed > 0 {
			return fmt.Errorf("%s lacks some of stock TensorFlow's outputs", worker.engine)
		}
	}
	return nil
}

func (c contest) results(worker *modelProcess, shape string) (map[string]tensor.Tensor, error) {
	dir, err := os.MkdirTemp(c.scratch, "outputs")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if _, err := worker.ask(modelRequest{Inputs: c.model.path(shape), Outputs: dir}); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	results := map[string]tensor.Tensor{}
	for _, file := range files {
		data, readErr := os.ReadFile(filepath.Join(dir, file.Name()))
		result, decodeErr := tensorfile.Decode(data, float32Type)
		results[file.Name()], err = result, errors.Join(err, readErr, decodeErr)
	}
	return results, err
}

// difference returns the largest difference, as a share of the largest value that is wanted.
func difference(got, want tensor.Tensor) float64 {
	if !slices.Equal(got.Shape, want.Shape) {
		return math.Inf(1)
	}
	var worst, largest float64
	for i := range want.Len() {
		worst, largest = max(worst, math.Abs(got.Float(i)-want.Float(i))), max(largest, math.Abs(want.Float(i)))
	}
	return worst / largest
}
