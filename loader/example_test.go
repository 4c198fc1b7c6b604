package loader_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/loader"
)

func ExampleRegisterAll() {
	// Without options, it takes the native kernels if they are there.
	report, err := loader.RegisterAll(loader.WithMode(loader.Fallback))
	if err != nil {
		log.Fatal(err)
	}
	mish, _ := report.Op("Addons>Mish")
	fmt.Printf("%s: %s\n", mish.Provider, mish.Reason)
	// Output: fallback: the mode is fallback
}

func ExampleLoad() {
	// In mode Native a refusal is an error, and not only a warning.
	_, err := loader.Load(context.Background(), "/opt/ops/absent.so",
		loader.WithMode(loader.Native), loader.WithLogger(slog.New(slog.DiscardHandler)))

	var warning *loader.Warning
	if errors.As(err, &warning) {
		fmt.Println(warning.Message)
	}
	fmt.Println(errors.Is(err, abi.LibraryNotFound))
	// Output:
	// /opt/ops/absent.so does not exist
	// true
}

func ExampleRequire() {
	report, err := loader.Require(context.Background(), []string{"MatMul", "Addons>Gelu", "TeamOp"},
		loader.WithMode(loader.Fallback))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("missing:", report.Missing)
	// Output: missing: [TeamOp]
}
