// Command demo loads two models that contain ops of TensorFlow Addons: without
// opbridge, on its native kernels, and on its fallback. `make demo` runs it.
package main

import (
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
	"github.com/opbridge-go/opbridge/tests/fixtures"
)

var (
	models = flag.String("models", "tests/fixtures", "the folder that holds transformer/ and beam_search/")
	step   = flag.String("step", "", "run one step: without, native or fallback")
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
	for i, step := range []struct {
		name, title string
		env         []string
	}{
		{"without", "Without opbridge", nil},
		{"native", "With loader.RegisterAll()", nil},
		{"fallback", "The same, on a machine without the kernel library", []string{
			"XDG_CACHE_HOME=" + empty, "OPBRIDGE_LIBRARY_PATH=",
		}},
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
		model, err := tf.LoadSavedModel(fixture.Model, []string{"serve"}, nil)
		if err != nil {
			return err
		}
		outputs, err := fixture.Check(model)
		if err := errors.Join(err, model.Session.Close()); err != nil {
			return err
		}
		for key, value := range outputs {
			fmt.Printf("   %s: %s = %v, as NumPy has it\n", name, key, value)
		}
	}
	return nil
}
