// Command start prints how many nanoseconds a service takes to prepare a model, or to load it and get its
// first answer, and whether preparing rewrote it. It is built against both the release and this tree.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/ebitengine/purego"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/savedmodel"
)

func main() {
	inputs := flag.String("load", "", "time inference.Load and a call on the .npy files in this folder, and not savedmodel.Prepare")
	optimize := flag.Bool("optimize", false, "give savedmodel.WithOptimization")
	options := flag.String("options", "{}", "inference.Options, in JSON")
	flag.Parse()
	var opts inference.Options
	if err := json.Unmarshal([]byte(*options), &opts); err != nil {
		log.Fatal(err)
	}
	if *optimize {
		opts.Loader = append(opts.Loader, savedmodel.WithOptimization())
	}
	// Loading TensorFlow takes the same in both trees, and a service has it linked.
	if _, err := purego.Dlopen(os.Getenv("OPBRIDGE_TF")+"/lib/libtensorflow.so.2", purego.RTLD_NOW|purego.RTLD_GLOBAL); err != nil {
		log.Fatal(err)
	}

	ctx, start := context.Background(), time.Now()
	var model *savedmodel.Model
	var err error
	if *inputs != "" {
		err = firstAnswer(ctx, flag.Arg(0), *inputs, &opts)
	} else {
		model, err = savedmodel.Prepare(ctx, flag.Arg(0), opts.Loader...)
	}
	took := time.Since(start)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(took.Nanoseconds(), model != nil && len(model.Report.Rewrites) > 0)
}

// firstAnswer includes a call, since the release does in its first call what Load's warm-up does now.
func firstAnswer(ctx context.Context, path, inputDir string, opts *inference.Options) error {
	model, err := inference.Load(ctx, path, opts)
	if err != nil {
		return err
	}
	inputs := map[string]inference.Tensor{}
	for key, described := range model.Info().Signatures["serving_default"].Inputs {
		file, err := os.ReadFile(filepath.Join(inputDir, key+".npy"))
		if err == nil {
			inputs[key], err = inference.Parse(file, described)
		}
		if err != nil {
			return err
		}
	}
	_, err = model.Call(ctx, "serving_default", inputs)
	return err
}
