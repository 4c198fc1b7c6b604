// Command start prints how many nanoseconds a service takes to prepare or load a model, and whether
// preparing rewrote it. It is built against both the release and this tree.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func main() {
	load := flag.Bool("load", false, "time inference.Load, and not savedmodel.Prepare")
	optimize := flag.Bool("optimize", false, "give savedmodel.WithOptimization")
	flag.Parse()
	var opts []loader.Option
	if *optimize {
		opts = append(opts, savedmodel.WithOptimization())
	}
	// Loading TensorFlow takes the same in both trees, and a service has it linked.
	if _, err := purego.Dlopen(os.Getenv("OPBRIDGE_TF")+"/lib/libtensorflow.so.2", purego.RTLD_NOW|purego.RTLD_GLOBAL); err != nil {
		log.Fatal(err)
	}

	ctx, start := context.Background(), time.Now()
	var model *savedmodel.Model
	var err error
	if *load {
		_, err = inference.Load(ctx, flag.Arg(0), &inference.Options{Loader: opts})
	} else {
		model, err = savedmodel.Prepare(ctx, flag.Arg(0), opts...)
	}
	took := time.Since(start)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(took.Nanoseconds(), model != nil && len(model.Report.Rewrites) > 0)
}
