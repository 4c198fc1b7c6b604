package savedmodel_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/opbridge-go/opbridge/savedmodel"
)

func ExamplePrepare() {
	model, err := savedmodel.Prepare(context.Background(), "../tests/fixtures/mish/model")
	if err != nil {
		log.Fatal(err) // it names every missing op, and where to get it
	}
	defer model.Close()
	// Next comes the binding's own tf.LoadSavedModel(model.Dir, model.Tags, nil).
	fmt.Println(model.Tags)
	fmt.Println(model.Signatures["serving_default"])
	// Output:
	// [serve]
	//   input  x: float32[?, 3]
	//   output y: float32[?, 3]
}

func ExampleConvert() {
	out, err := os.MkdirTemp("", "converted")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(out)

	done, err := savedmodel.Convert(context.Background(), "../tests/fixtures/mish/model", out)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(done.Replaced)
	// Output: map[Addons>Mish:1]
}
