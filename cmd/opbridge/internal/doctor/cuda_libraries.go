package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/cuda"
)

const driverLibrary = "libcuda.so.1"

// essentialLibraries are those that TensorFlow opens, in this order, before it will use a GPU.
// Each comes with its name in cuda_config.h.
var essentialLibraries = [][2]string{
	{"cudart", "CUDART"}, {"cublas", "CUBLAS"}, {"cublasLt", "CUBLAS"}, {"cufft", "CUFFT"},
	{"cusolver", "CUSOLVER"}, {"cusparse", "CUSPARSE"}, {"cudnn", "CUDNN"},
}

// openedLater matches the libraries that TensorFlow or an essential library opens only when an op needs them.
var openedLater = regexp.MustCompile(`^lib(cudnn_\w+|nvrtc|nvrtc-builtins|nvJitLink|nccl|cupti)\.so\.`)

// unopened is one of NVIDIA's libraries that TensorFlow cannot open.
type unopened struct {
	name string
	// essential says that TensorFlow uses no GPU without it.
	essential bool
	// cause is the failure in glibc's words, or "" if there is no such file on the search path.
	cause string
}

// tryCUDA opens NVIDIA's libraries by name, and returns those that fail. For glibc to search as it will in a
// service, open must call dlopen from TensorFlow's own library. The headers in include give the versions; without them, any counts.
func tryCUDA(prefix, include string, open func(name string) error) (failed []unopened) {
	var later []string
	for _, link := range cuda.Carried(prefix) {
		name := filepath.Base(link)
		var damage *abi.Warning
		if _, err := abi.Open(link); errors.As(err, &damage) {
			essential := slices.ContainsFunc(essentialLibraries, func(l [2]string) bool { return strings.HasPrefix(name, "lib"+l[0]+".") })
			failed = append(failed, unopened{name, essential, damage.Message})
		}
		if openedLater.MatchString(name) {
			later = append(later, name)
		}
	}
	if len(failed) > 0 {
		return failed // opening a truncated library would crash this process
	}

	try := func(name string, essential bool) {
		if cause, ok := openAny(versionsOf(name), open); !ok {
			failed = append(failed, unopened{name, essential, cause})
		}
	}
	for _, name := range essentialNames(include) {
		try(name, true)
	}
	for _, name := range later {
		try(name, false)
	}
	return failed
}

// essentialNames starts with the driver. A name ends in * if the headers do not give its version.
func essentialNames(include string) []string {
	var config []byte
	if include != "" {
		config, _ = os.ReadFile(filepath.Join(include, "third_party/gpus/cuda/cuda_config.h"))
	}
	names := []string{driverLibrary}
	for _, library := range essentialLibraries {
		version := "*"
		if match := regexp.MustCompile(`TF_` + library[1] + `_VERSION "([0-9.]+)"`).FindSubmatch(config); match != nil {
			version = string(match[1])
		}
		names = append(names, "lib"+library[0]+".so."+version)
	}
	return names
}

// versionsOf expands a name's *, newest first.
func versionsOf(name string) []string {
	stem, anyVersion := strings.CutSuffix(name, "*")
	if !anyVersion {
		return []string{name}
	}
	const oldest, newest = 8, 20 // cuDNN 8 is the lowest number that a supported TensorFlow asks for
	var names []string
	for major := newest; major >= oldest; major-- {
		names = append(names, fmt.Sprint(stem, major))
	}
	return append(names, stem+"11.0") // CUDA 11's runtime
}

// notFound picks the file out of glibc's message for one that is nowhere on the search path.
var notFound = regexp.MustCompile(`(\S+): cannot open shared object file: No such file`)

// openAny stops at the first name that opens. If none does, the cause is that of a file that was found, or "".
func openAny(names []string, open func(name string) error) (cause string, ok bool) {
	for _, name := range names {
		err := open(name)
		if err == nil {
			return "", true
		}
		if match := notFound.FindStringSubmatch(err.Error()); match == nil || match[1] != name {
			cause = err.Error()
		}
	}
	return cause, false
}
