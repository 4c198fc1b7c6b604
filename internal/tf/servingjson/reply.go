package servingjson

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/tf/servingwire"
	"github.com/opbridge-go/opbridge/internal/tf/tensor"
	"github.com/opbridge-go/opbridge/internal/tf/tensorfile"
)

// A Reply writes a response body straight from its tensors, without holding the text in memory. The tensors have been
// checked already, so it fails only if the writer does.
type Reply func(*bufio.Writer) error

func reply(key string, value func(*tensorfile.Writer)) Reply {
	return func(out *bufio.Writer) error {
		w := &tensorfile.Writer{Out: out, AsServing: true}
		w.Raw(`{"` + key + `":`)
		value(w)
		w.Raw("}\n")
		return w.Err()
	}
}

// Predictions returns the reply to a predict request. If there is just one output, its name is left out.
func Predictions(outputs map[string]tensor.Value, byRows bool) (Reply, error) {
	names := slices.Sorted(maps.Keys(outputs))
	values := make([]tensor.Value, len(names))
	var rows int64
	for i, name := range names {
		values[i] = outputs[name]
		shape := values[i].Shape()
		switch err := tensorfile.CheckWritable(values[i]); {
		case err != nil:
			return nil, fmt.Errorf("output %q of shape %v cannot be written as JSON: %w", name, shape, err)
		case !byRows:
		case len(shape) == 0 || values[i].Sparse != nil:
			return nil, fmt.Errorf(`output %q has no rows: send "inputs" in place of "instances"`, name)
		case i > 0 && shape[0] != rows:
			return nil, fmt.Errorf(`output %q has %d rows, and %q has %d: send "inputs" in place of "instances"`, names[0], rows, name, shape[0])
		default:
			rows = shape[0]
		}
	}
	if !byRows {
		return reply("outputs", func(w *tensorfile.Writer) {
			writeNamed(w, names, func(i int) { w.Value(values[i]) })
		}), nil
	}
	return reply("predictions", func(w *tensorfile.Writer) {
		w.List(0, rows, func(row int64) {
			writeNamed(w, names, func(i int) { w.Row(&values[i], row) })
		})
	}), nil
}

func writeNamed(w *tensorfile.Writer, names []string, write func(i int)) {
	named := len(names) != 1
	if named {
		w.Raw("{")
	}
	for i, name := range names {
		if i > 0 {
			w.Raw(",")
		}
		if named {
			w.String(strings.ToValidUTF8(name, "?"))
			w.Raw(":")
		}
		w.Base64 = strings.HasSuffix(name, "_bytes")
		write(i)
		w.Base64 = false
	}
	if named {
		w.Raw("}")
	}
}

// Results returns the reply to a classify or regress request.
func Results(r *servingwire.Result) Reply {
	return reply("results", func(w *tensorfile.Writer) {
		class := func(i int64) {
			w.Raw("[")
			if len(r.Labels) > 0 {
				w.String(r.Labels[i])
			} else {
				w.String("")
			}
			if w.Raw(","); len(r.Scores.Data) > 0 {
				w.Element(&r.Scores, int(i))
			} else {
				w.Raw("0.0")
			}
			w.Raw("]")
		}
		w.List(0, int64(r.Examples), func(row int64) {
			if r.Regressed {
				w.Element(&r.Scores, int(row))
			} else {
				w.List(row*int64(r.Classes), (row+1)*int64(r.Classes), class)
			}
		})
	})
}
