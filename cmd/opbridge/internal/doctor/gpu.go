package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/cache"
	"github.com/opbridge-go/opbridge/internal/sys/cuda"
	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/sys/pydist"
)

// gpuProblems explains why the TensorFlow in a prefix would leave a GPU unused, or fail on one.
func gpuProblems(f *Findings, prefix string, failed []unopened) []Problem {
	problems := []Problem{}
	if f.GPUPresent && !f.GPUBuild {
		install := installCommand("tensorflow", f.Runtime.Version.String())
		remedy := "Run " + install + "."
		if len(f.Shadowed) > 0 {
			remedy = "If one of the shadowed runtimes is a GPU build, set OPBRIDGE_TF to it; otherwise run " + install + "."
		}
		problems = append(problems, Problem{"this machine has an NVIDIA GPU, but this TensorFlow is a CPU-only build", remedy})
	}
	libraries := slices.DeleteFunc(slices.Clone(failed), func(library unopened) bool { return library.name == driverLibrary })
	if len(libraries) > 0 {
		problems = append(problems, Problem{describe(libraries), remedyFor(libraries, prefix, f.Runtime.Version.String())})
	}
	if f.GPUPresent && len(libraries) < len(failed) {
		problems = append(problems, Problem{
			"NVIDIA's driver library, " + driverLibrary + ", is missing, so TensorFlow runs on the CPU",
			"Install the driver; start a container with the GPU passed in, as `docker run --gpus all` does.",
		})
	}
	return problems
}

func installCommand(name, version string) string {
	return fmt.Sprintf("`opbridge install %s==%s --gpu`", name, version)
}

func describe(failed []unopened) string {
	var names []string
	effect, cause := "some ops may fail on a GPU", ""
	for _, library := range failed {
		names = append(names, library.name)
		if library.essential {
			effect = "it runs on the CPU"
		}
		if cause == "" && library.cause != "" {
			cause = " (" + library.cause + ")"
		}
	}
	return escape.Line("this GPU build cannot open " + strings.Join(names, ", ") + ", so " + effect + cause)
}

func remedyFor(failed []unopened, prefix, version string) string {
	var steps []string
	for _, library := range failed {
		step := repairStep(prefix, version)
		if match := notFound.FindStringSubmatch(library.cause); match != nil && !isNVIDIAs(match[1]) {
			step = "Install the system's package that has " + escape.Line(match[1]) + "."
		}
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return strings.Join(steps, " ")
}

func isNVIDIAs(library string) bool {
	return strings.HasPrefix(library, "libcu") || strings.HasPrefix(library, "libnv")
}

// repairStep says how the user of the TensorFlow in a prefix gets NVIDIA's libraries where it looks for them.
func repairStep(prefix, version string) string {
	install := installCommand("tensorflow", version)
	if filepath.Base(prefix) == locate.BundleName {
		return "Where the bundle was made, run " + install + ", and then `opbridge bundle` again."
	}
	// The wheel's name and version find its folder again. A nightly's or a candidate's differ from TensorFlow's own.
	if wheels := pydist.In(prefix); len(wheels) > 0 && isInCache(prefix) && len(cuda.Carried(prefix)) > 0 {
		return "Run " + installCommand(wheels[0].Name, wheels[0].Version) + ", which repairs this installation."
	}
	if unshadow := locate.Unshadow(); unshadow != "" {
		install += " and " + unshadow
	}
	return "Add the folder of NVIDIA's libraries to LD_LIBRARY_PATH, or for TensorFlow 2.14 and later run " + install + "."
}

func isInCache(prefix string) bool {
	runtimes, _ := cache.Dir(cache.Runtimes) // with no cache, the next line fails
	want, errWant := os.Stat(runtimes)
	got, errGot := os.Stat(filepath.Dir(prefix))
	return errWant == nil && errGot == nil && os.SameFile(want, got)
}
