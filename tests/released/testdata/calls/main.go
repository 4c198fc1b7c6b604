// Command calls times lone calls of a fixture's model. For each line that it reads, it makes
// some calls and prints their median time in nanoseconds. It builds in the last release too.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	options := flag.String("options", "{}", "inference.Options, in JSON")
	optimize := flag.Bool("optimize", false, "optimise the model")
	deadline := flag.Bool("deadline", false, "give each call a deadline")
	flag.Parse()
	var opts inference.Options
	must(0, json.Unmarshal([]byte(*options), &opts))
	if *optimize {
		opts.Loader = []loader.Option{savedmodel.WithOptimization()}
	}
	model := must(inference.Load(context.Background(), filepath.Join(flag.Arg(0), "model"), &opts))
	inputs := map[string]inference.Tensor{}
	for name, input := range model.Info().Signatures["serving_default"].Inputs {
		file := must(filepath.Glob(filepath.Join(flag.Arg(0), "inputs", name+".*")))[0]
		inputs[name] = must(inference.Parse(must(os.ReadFile(file)), input))
	}
	call := func() time.Duration {
		ctx, start := context.Background(), time.Now()
		if *deadline {
			limited, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			ctx = limited
		}
		must(model.Call(ctx, "serving_default", inputs))
		return time.Since(start)
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var times []time.Duration
		for start := time.Now(); len(times) < 3 || time.Since(start) < 30*time.Millisecond; {
			times = append(times, call())
		}
		slices.Sort(times)
		fmt.Println(times[len(times)/2].Nanoseconds())
	}
}
