package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/opbridge-go/opbridge/savedmodel"
)

// printCosts prints each model's memory, and how long it takes to start and to optimise.
func (b modelBench) printCosts(models []model) error {
	printHeading("Model", "Size, MB", "Resident, stock TF, MB", "Resident, opbridge, MB",
		"First answer, stock TF, ms", "First answer, opbridge, ms", "`optimize`, s", "For each 100 MB, s")
	for _, m := range models {
		if err := b.printCost(m); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

func (b modelBench) printCost(m model) error {
	size, err := megabytes(m.path("model"))
	if err != nil {
		return err
	}
	cache, err := os.MkdirTemp(b.scratch, "cache")
	if err != nil {
		return err
	}
	defer os.RemoveAll(cache)
	// The first start optimises, and leaves the copy that the later ones find. Memory is the most after any start.
	resident := map[engine]int{}
	if _, err := m.serveBriefly(optimizedEngine, cache, resident); err != nil {
		return err
	}
	times, err := b.interleave(
		func() (time.Duration, error) { return m.serveBriefly(stockEngine, cache, resident) },
		func() (time.Duration, error) { return m.serveBriefly(optimizedEngine, cache, resident) },
		func() (time.Duration, error) {
			start := time.Now()
			_, err := savedmodel.Optimize(context.Background(), m.path("model"), filepath.Join(cache, "out"), savedmodel.Overwrite())
			return time.Since(start), err
		})
	if err != nil {
		return err
	}
	for i, e := range []engine{stockEngine, optimizedEngine} {
		b.records = append(b.records, record{m.name + ", first answer", string(e), nativeHost.runtime(), times[i], resident[e]})
	}
	b.note("optimising "+m.name, "Optimize", times[2])
	printRow(m.name, fmt.Sprintf("%.0f", size), strconv.Itoa(resident[stockEngine]), strconv.Itoa(resident[optimizedEngine]),
		milliseconds(times[0]), milliseconds(times[1]), fmt.Sprintf("%.2f", times[2].Seconds()), fmt.Sprintf("%.2f", times[2].Seconds()*100/size))
	return nil
}

// serveBriefly returns the time from a process's start to its first answer. It then makes calls of
// each shape, and raises resident to what the process holds.
func (m model) serveBriefly(e engine, cache string, resident map[engine]int) (time.Duration, error) {
	start := time.Now()
	worker, err := m.start(e, cache)
	if err != nil {
		return 0, err
	}
	defer worker.stop()
	if _, err := worker.ask(modelRequest{Inputs: m.path(m.shapes[0]), Outputs: cache}); err != nil {
		return 0, err
	}
	took := time.Since(start)
	for _, shape := range m.shapes {
		if _, err := worker.ask(modelRequest{Inputs: m.path(shape), Callers: 1, Burst: 2 * modelBurst}); err != nil {
			return 0, err
		}
	}
	held, err := worker.residentMB()
	resident[e] = max(resident[e], held)
	return took, err
}

func megabytes(dir string) (total float64, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += float64(info.Size()) / 1e6
		}
		return err
	})
	return total, err
}
