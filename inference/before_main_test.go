package inference_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
)

// callFromInit is the variable that has this program call models from init, and print their answers.
const callFromInit = "TEST_CALL_FROM_INIT"

func init() {
	if os.Getenv(callFromInit) == "" {
		return
	}
	// One has a fallback kernel, and the other has text kernels, which also run as it loads.
	for _, call := range [][3]string{{"mish", "x", `[[0, 20, 30]]`}, {"bert_tokenizer", "texts", `["unwanted"]`}} {
		answer, err := answerOf(call[0], call[1], call[2])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(answer))
	}
	os.Exit(0)
}

func answerOf(fixture, name, value string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	opts := &inference.Options{Loader: []loader.Option{loader.WithMode(loader.Fallback)}}
	model, err := inference.Load(ctx, "../tests/fixtures/"+fixture+"/model", opts)
	if err != nil {
		return nil, err
	}
	defer model.Close()
	input, err := inference.Parse([]byte(value), model.Info().Signatures["serving_default"].Inputs[name])
	if err != nil {
		return nil, err
	}
	outputs, err := model.Call(ctx, "serving_default", map[string]inference.Tensor{name: input})
	if err != nil {
		return nil, err
	}
	return json.Marshal(outputs)
}

func TestGoKernelsRunBeforeMain(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), callFromInit+"=1")
	got, err := child.Output()
	require.NoError(t, err)
	require.Equal(t, `{"y":[[0,20,30]]}`+"\n"+`{"ids":[[4,5,6]]}`+"\n", string(got))
}
