// Command consumer uses opbridge from another module, on a model that applies mish.
package main

import (
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/loader"
)

func main() {
	if _, err := loader.RegisterAll(); err != nil {
		log.Fatal(err)
	}
	model, err := tf.LoadSavedModel(os.Args[1], []string{"serve"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	output := func(info tf.TensorInfo) tf.Output {
		return model.Graph.Operation(strings.TrimSuffix(info.Name, ":0")).Output(0)
	}
	signature := model.Signatures["serving_default"]
	x, y := output(signature.Inputs["x"]), output(signature.Outputs["y"])

	const callers = 64
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for call := range 20 {
				row := []float32{float32(caller) / 8, float32(-call) / 4, 1}
				input, _ := tf.NewTensor([][]float32{row})
				results, err := model.Session.Run(map[tf.Output]*tf.Tensor{x: input}, []tf.Output{y}, nil)
				if err != nil {
					log.Fatal(err)
				}
				rows := results[0].Value().([][]float32)
				runtime.KeepAlive(results)
				for i, got := range rows[0] {
					v := float64(row[i])
					if want := v * math.Tanh(math.Log1p(math.Exp(v))); !(math.Abs(float64(got)-want) < 1e-5) {
						log.Fatalf("mish(%v) is %v, want %v", v, got, want)
					}
				}
			}
		})
	}
	group.Wait()
	fmt.Println(callers, "callers got right answers")
}
