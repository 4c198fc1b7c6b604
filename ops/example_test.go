package ops_test

import (
	"context"
	"fmt"
	"log"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops"
)

func ExampleRegister() {
	err := ops.Register(ops.Def{
		Name:    "Team>Swish",
		Inputs:  []string{"x: T"},
		Outputs: []string{"y: T"},
		Attrs:   []string{"T: {float, double}", "beta: float = 1"},
		Shapes:  []string{"x"},
		Compose: func(g *ops.Graph, in []ops.Value) []ops.Value {
			x := in[0]
			return []ops.Value{x.Mul(g.Op("Sigmoid", x.Mul(g.Float("beta"))))}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	report, err := loader.Require(context.Background(), []string{"Team>Swish"})
	if err != nil {
		log.Fatal(err)
	}
	swish, _ := report.Op("Team>Swish")
	fmt.Printf("%s: %s\n", swish.Provider, swish.Reason)
	// Output: fallback: it is the op's only implementation
}
