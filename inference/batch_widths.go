package inference

import (
	"fmt"
	"hash/maphash"
	"strconv"
	"sync"

	"github.com/opbridge-go/opbridge/internal/tf/tensor"
)

// batchShapes describes a batch that has run. A value's width is its shape without the first dimension.
type batchShapes struct {
	// inputs is a hash of the step's choice of ports, the inputs' widths, and the values of the inputs without rows.
	inputs uint64
	// outputs has the outputs' widths, before any is cut back.
	outputs [][]int64
	// padded says that some call's inputs were padded.
	padded bool
}

var shapesSeed = maphash.MakeSeed()

func shapesOf(s *step, inputs, outputs []tensor.Value) (shapes batchShapes) {
	key := fmt.Append(nil, s.omitted)
	for _, output := range s.outputs {
		key = strconv.AppendQuote(key, output.name)
	}
	for i, v := range inputs {
		if s.inputs[i].joins(v) {
			key = fmt.Append(key, v.Shape()[1:])
		} else {
			key = appendWhole(key, v.Elements)
		}
	}
	shapes.inputs = maphash.Bytes(shapesSeed, key)
	for _, v := range outputs {
		shapes.outputs = append(shapes.outputs, v.Shape()[1:])
	}
	return shapes
}

// widths remembers the outputs' widths in the first batch with each shape of inputs, padded and not.
type widths struct {
	mu    sync.Mutex
	first map[widthsKey][][]int64
}

type widthsKey struct {
	inputs uint64
	padded bool
}

// mostWidths bounds the memory that clients' choices of shapes can take. Past it, all are forgotten.
const mostWidths = 4096

func (w *widths) find(shapes batchShapes) (outputs [][]int64, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	outputs, known = w.first[widthsKey{shapes.inputs, shapes.padded}]
	return outputs, known
}

func (w *widths) add(shapes batchShapes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.first == nil || len(w.first) == mostWidths {
		w.first = map[widthsKey][][]int64{}
	}
	w.first[widthsKey{shapes.inputs, shapes.padded}] = shapes.outputs
}
