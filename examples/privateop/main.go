// Command privateop shows how a team gives an op of its own a fallback and a
// conversion. It runs a model that has the op, with no library, and then writes
// a copy that stock TensorFlow loads.
//
//	go run ./examples/privateop examples/privateop/model /tmp/converted
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/ops"
	"github.com/opbridge-go/opbridge/savedmodel"
)

// halve is the op as its C++ library defines it, and the same in stock ops:
// it halves each element of a vector until none is above a limit.
var halve = ops.Def{
	Name:    "Team>HalveToLimit",
	Inputs:  []string{"x: T"},
	Outputs: []string{"y: T"},
	Attrs:   []string{"T: {float, double}", "limit: float = 1"},
	Shapes:  []string{"x"},
	Compose: func(g *ops.Graph, in []ops.Value) []ops.Value {
		x, limit := in[0], g.Float("limit")
		if limit <= 0 {
			g.Refuse("limit is %v, but must be positive", limit)
		}
		g.Require(g.Op("Equal", g.Op("Rank", x), 1), "x must be a vector, but has shape %v", g.Op("Shape", x))
		g.Require(g.Op("All", g.Op("IsFinite", x), 0), "x must be finite")
		return g.While(in,
			func(state []ops.Value) ops.Value { return g.Op("Any", g.Op("Greater", state[0], limit), 0) },
			func(state []ops.Value) []ops.Value { return []ops.Value{state[0].Div(2)} })
	},
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: privateop MODEL OUT")
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path, out string) error {
	if err := ops.Register(halve); err != nil {
		return err
	}
	model, err := savedmodel.Prepare(ctx, path)
	if err != nil {
		return err
	}
	defer model.Close()
	loaded, err := tf.LoadSavedModel(model.Dir, model.Tags, nil)
	if err != nil {
		return err
	}
	defer loaded.Session.Close()
	x, err := tf.NewTensor([]float32{3, 40})
	if err != nil {
		return err
	}
	y, err := loaded.Session.Run(map[tf.Output]*tf.Tensor{loaded.Graph.Operation("x").Output(0): x},
		[]tf.Output{loaded.Graph.Operation("y").Output(0)}, nil)
	if err != nil {
		return err
	}
	fmt.Println("on the fallback:", y[0].Value())
	runtime.KeepAlive(y) // or the collector can free a tensor while Value copies from it

	done, err := savedmodel.Convert(ctx, path, out)
	if err != nil {
		return err
	}
	fmt.Println("replaced:", done.Replaced)
	return nil
}
