// Command calls times calls of a fixture's model. For each line that it reads, it makes some, and prints in nanoseconds
// their median time or, with several callers, the elapsed time for each. It builds in the last release too.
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
	"sync"
	"sync/atomic"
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
	callers := flag.Int("callers", 1, "how many make calls at once")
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
		if *callers == 1 {
			fmt.Println(median(call).Nanoseconds())
		} else {
			fmt.Println(elapsed(*callers, call).Nanoseconds())
		}
	}
}

const turn = 30 * time.Millisecond

func median(call func() time.Duration) time.Duration {
	var times []time.Duration
	for start := time.Now(); len(times) < 3 || time.Since(start) < turn; {
		times = append(times, call())
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func elapsed(callers int, call func() time.Duration) time.Duration {
	var calls atomic.Int64
	var done sync.WaitGroup
	start := time.Now()
	for range callers {
		done.Go(func() {
			for time.Since(start) < turn {
				call()
				calls.Add(1)
			}
		})
	}
	done.Wait()
	return time.Since(start) / time.Duration(calls.Load())
}
