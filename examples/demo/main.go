// Command demo loads two models that contain ops of TensorFlow Addons: without
// opbridge, on its native kernels, and on its fallback. Then it runs two tokenizers
// of tensorflow-text, with nothing installed. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/tests/fixtures"
)

var (
	models = flag.String("models", "tests/fixtures", "the folder that holds the models")
	step   = flag.String("step", "", "run one step: without, native, fallback or text")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	var err error
	switch *step {
	case "":
		err = allSteps()
	case "without":
		err = withoutOpbridge()
	case "text":
		err = tokenize()
	default:
		err = withOpbridge(loader.Provider(*step))
	}
	if err != nil {
		log.Fatal("demo: ", err)
	}
}

// allSteps gives each step a process, since TensorFlow never forgets an op.
func allSteps() error {
	empty, err := os.MkdirTemp("", "demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bareMachine := []string{"XDG_CACHE_HOME=" + empty, "OPBRIDGE_LIBRARY_PATH="}
	for i, step := range []struct {
		name, title string
		env         []string
	}{
		{"without", "Without opbridge", nil},
		{"native", "With loader.RegisterAll()", nil},
		{"fallback", "The same, on a machine without the kernel library", bareMachine},
		{"text", "Tokenizers, with savedmodel.Prepare() and no tensorflow-text", bareMachine},
	} {
		fmt.Printf("\n%d. %s, on TensorFlow %s\n", i+1, step.title, tf.Version())
		cmd := exec.Command(self, "-models", *models, "-step", step.name)
		cmd.Env = append(append(os.Environ(), "OPBRIDGE_MODE=auto", "TF_CPP_MIN_LOG_LEVEL=3"), step.env...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	return nil
}

func withoutOpbridge() error {
	_, err := tf.LoadSavedModel(filepath.Join(*models, "transformer", "model"), []string{"serve"}, nil)
	if err == nil {
		return errors.New("the model loaded without its ops")
	}
	cause, _, found := strings.Cut(err.Error(), " in binary running on")
	if !found {
		return err
	}
	fmt.Println("   error:", cause)
	return nil
}

func withOpbridge(want loader.Provider) error {
	// This call is all that a service adds.
	report, err := loader.RegisterAll()
	if err != nil {
		return err
	}
	for _, name := range []string{"Addons>Gelu", "Addons>Mish", "Addons>GatherTree"} {
		op, _ := report.Op(name)
		if op.Provider != want {
			return fmt.Errorf("%s is %s, not %s: %s", name, op.Provider, want, op.Reason)
		}
		fmt.Printf("   %s: %s\n", name, op.Provider)
	}

	for _, name := range []string{"transformer", "beam_search"} {
		fixture, err := fixtures.Read(filepath.Join(*models, name))
		if err != nil {
			return err
		}
		outputs, err := fixture.CheckOnce(fixture.Model)
		if err != nil {
			return err
		}
		for key, value := range outputs {
			fmt.Printf("   %s: %s = %v, as NumPy has it\n", name, key, value)
		}
	}
	return nil
}

func tokenize() error {
	for _, name := range []string{"bert_tokenizer", "sentence_piece"} {
		fixture, err := fixtures.Read(filepath.Join(*models, name))
		if err != nil {
			return err
		}
		// This call is all that a service adds. It then loads from model.Dir.
		model, err := savedmodel.Prepare(context.Background(), fixture.Model)
		if err != nil {
			return err
		}
		outputs, err := fixture.CheckOnce(model.Dir)
		if err := errors.Join(err, model.Close()); err != nil {
			return err
		}
		fmt.Printf("   %s, as tensorflow-text has it:\n", name)
		for row, text := range fixture.Input("texts").([]string) {
			fmt.Printf("     %q -> %v\n", text, withoutPadding(outputs["ids"].([][]int32)[row]))
		}
	}
	return nil
}

func withoutPadding(ids []int32) []int32 {
	for len(ids) > 0 && ids[len(ids)-1] == 0 {
		ids = ids[:len(ids)-1]
	}
	return ids
}
