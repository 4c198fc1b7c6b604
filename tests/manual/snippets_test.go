package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/opbridge-go/opbridge/tests/internal/harness"
)

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

// program surrounds the snippets that are not whole programs. Each is the
// body of a function that returns an error, and is given ctx and a model's path.
const program = `package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	tf "github.com/wamuir/graft/tensorflow"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/loader"
	"github.com/opbridge-go/opbridge/ops"
	"github.com/opbridge-go/opbridge/savedmodel"
	"github.com/opbridge-go/opbridge/serving"
)

func main() {
	if err := snippets[os.Args[1]](context.Background(), os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

var snippets = map[string]func(context.Context, string) error{
%s}
`

func TestGoSnippetsCompileAndRun(t *testing.T) {
	root := harness.Root(t)
	models := map[string]string{} // for each snippet's place
	var functions strings.Builder
	for page, text := range pages(t) {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			snippet, place := text[at[2]:at[3]], fmt.Sprint(page, ":", 1+strings.Count(text[:at[2]], "\n"))
			if strings.HasPrefix(snippet, "package main") {
				// Without cgo, the kernels that it may import are not compiled, and the rest is built already for the command.
				harness.Output(t, root, "env", "CGO_ENABLED=0", "go", "build", "-o", os.DevNull, harness.Write(t, []byte(snippet), t.TempDir(), "main.go"))
				continue
			}
			models[place] = "tests/fixtures/mish/model"
			if strings.Contains(snippet, "NewExamples") {
				models[place] = "tests/examples/testdata/estimator"
			}
			fmt.Fprintf(&functions, "%q: func(ctx context.Context, path string) error {\n//line %s\n%sreturn nil\n},\n", place, place, snippet)
		}
	}
	require.NotEmpty(t, models)

	binary := filepath.Join(t.TempDir(), "snippets")
	harness.Output(t, root, "go", "build", "-o", binary, harness.Write(t, fmt.Appendf(nil, program, &functions), t.TempDir(), "main.go"))
	for place, model := range models {
		harness.Output(t, root, "env", "XDG_CACHE_HOME="+t.TempDir(), "OPBRIDGE_LIBRARY_PATH="+harness.Root(t, "build"), binary, place, model)
	}
}
