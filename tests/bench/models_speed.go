package main

import (
	"fmt"
	"math"
	"time"
)

// printPeers prints each model's time beside the other engines' and the machine's limit.
func (b modelBench) printPeers(models []model) error {
	printHeading("Model", "Stock TF, ms", "opbridge, ms", "OpenVINO, ms", "ONNX Runtime, ms", "Limit, ms", "Against stock TF", "Against the faster peer")
	var rows, overStock, overPeer, peak float64
	row := func(c contest, shape string) error {
		limit, err := newLimit(c.model.path(shape))
		if err != nil {
			return err
		}
		defer limit.close()
		name := c.model.rowName(shape)
		times, err := c.time(name, shape, 1, 10*time.Second, limit.measure)
		if err != nil {
			return err
		}
		times[4] = limit.time()
		b.note(name, "limit", times[4])
		stock, ours, peer := times[0], times[1], min(times[2], times[3])
		cells := []string{name}
		for _, t := range times {
			cells = append(cells, milliseconds(t))
		}
		printRow(append(cells, ratio(stock, ours), ratio(peer, ours))...)
		rows, peak = rows+1, max(peak, limit.peak)
		overStock, overPeer = overStock+math.Log(float64(stock)/float64(ours)), overPeer+math.Log(float64(peer)/float64(ours))
		return nil
	}
	for _, m := range models {
		if err := b.eachShape(m, []engine{stockEngine, optimizedEngine, openVINOEngine, onnxEngine}, nil, row); err != nil {
			return err
		}
	}
	fmt.Printf("| Geometric mean | | | | | | %.2f | %.2f |\n", math.Exp(overStock/rows), math.Exp(overPeer/rows))
	fmt.Printf("\nThe machine's peak is %.0f GFLOP/s.\n", 2*peak/1e9)
	return nil
}

var settings = []struct {
	name    string
	env     []string
	callers int
}{
	{"oneDNN on", []string{"TF_ENABLE_ONEDNN_OPTS=1"}, 1},
	{"oneDNN off", []string{"TF_ENABLE_ONEDNN_OPTS=0"}, 1},
	{"one thread", []string{"TF_NUM_INTRAOP_THREADS=1", "TF_NUM_INTEROP_THREADS=1"}, 1},
	{fmt.Sprint(manyCallers, " callers"), nil, manyCallers},
}

// printSettings prints each model's speed as a multiple of stock TensorFlow's, with both under each setting.
func (b modelBench) printSettings(models []model) error {
	columns := []string{"Model"}
	for _, setting := range settings {
		columns = append(columns, "With "+setting.name)
	}
	printHeading(columns...)
	for _, m := range models {
		cells := map[string][]string{}
		for _, setting := range settings {
			err := b.eachShape(m, []engine{stockEngine, optimizedEngine}, setting.env, func(c contest, shape string) error {
				times, err := c.time(m.rowName(shape)+", "+setting.name, shape, setting.callers, patience)
				if err == nil {
					cells[shape] = append(cells[shape], ratio(times[0], times[1]))
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("with %s: %w", setting.name, err)
			}
		}
		for _, shape := range m.shapes {
			printRow(append([]string{m.rowName(shape)}, cells[shape]...)...)
		}
	}
	return nil
}
