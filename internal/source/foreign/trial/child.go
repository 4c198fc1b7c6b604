package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/abi"
	"github.com/opbridge-go/opbridge/internal/sys/child"
	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Any program that links this package can act as the trial's child. It then does the trial here, and never reaches main.
func init() {
	version, isChild := os.LookupEnv(childVariable)
	if !isChild {
		return
	}
	// Processes that a library starts must not inherit the pipe for the answers. And
	// since crashes are expected, they leave no core dump.
	child.Confine(answerFD)
	answers := json.NewEncoder(os.NewFile(answerFD, "answers"))
	if err := serve(version, answers); err != nil {
		_ = answers.Encode(answer{Error: err.Error()}) // the parent takes silence as failure too
	}
	// Not os.Exit, which runs the program's exit hooks.
	syscall.Exit(0)
}

func serve(version string, answers *json.Encoder) error {
	if version != protocolVersion {
		return errors.New("it is from another release of opbridge")
	}
	var req request
	if err := json.NewDecoder(os.Stdin).Decode(&req); err != nil {
		return err
	}
	rt, err := capi.OpenFile(string(req.Runtime))
	if err != nil {
		return err
	}
	if rt.Version != req.Version {
		return fmt.Errorf("it has TensorFlow %s, not %s", rt.Version, req.Version)
	}
	r := &registry{rt: rt, runtime: tensorFlowFiles(), defs: map[string]bool{}, parts: map[string]Part{}}
	if slices.ContainsFunc(req.Steps, func(s step) bool { return s[len(s)-1].Learn }) {
		if _, err := r.additions(); err != nil {
			return err
		}
	}
	if err := answers.Encode(answer{}); err != nil {
		return err
	}
	for _, step := range req.Steps {
		reply, err := r.take(step)
		if err != nil {
			return err
		}
		if err := answers.Encode(reply); err != nil {
			return err
		}
	}
	return nil
}

func tensorFlowFiles() []string {
	return slices.DeleteFunc(linker.MappedFiles(), func(path string) bool { return !locate.IsTensorFlow(filepath.Base(path)) })
}

// registry follows what is registered with TensorFlow.
type registry struct {
	rt *capi.TensorFlow
	// runtime holds TensorFlow's own files.
	runtime []string
	defs    map[string]bool
	kernels capi.KernelTable
	// parts holds what each file has registered, by its name in the dynamic linker.
	parts map[string]Part
}

// take loads the files of one step. After an error the process cannot be trusted with another step.
func (r *registry) take(s step) (reply answer, err error) {
	for i, load := range s {
		path := string(load.Path)
		_, wasLoaded := linker.Process{}.Loaded(path)
		loadErr := r.rt.LoadLibrary(path)
		name, isLoaded := linker.Process{}.Loaded(path)
		// A dependency may not load alone; it then counts as part of the library.
		if loadErr != nil && i == len(s)-1 {
			if isLoaded {
				return reply, loadErr
			}
			return answer{Error: loadErr.Error(), Unlinked: true}, nil
		}
		if !load.Learn {
			continue
		}
		if isLoaded && !wasLoaded {
			r.parts[name], err = r.additions()
			if err != nil {
				return reply, err
			}
		}
		part, learnt := r.parts[name]
		reply.Parts, reply.Incomplete = append(reply.Parts, part), reply.Incomplete || !learnt
	}
	for _, path := range tensorFlowFiles() {
		if !slices.Contains(r.runtime, path) {
			return reply, fmt.Errorf("it brings in %s, and a second TensorFlow would break the process", path)
		}
	}
	if library := s[len(s)-1]; library.Learn {
		reply.Dependencies, err = dependenciesOf(string(library.Path))
	}
	return reply, err
}

func dependenciesOf(path string) (paths [][]byte, err error) {
	lib, err := abi.Open(path)
	if err != nil {
		return nil, err
	}
	for _, dependency := range abi.Dependencies(lib, linker.Process{}) {
		if !strings.HasPrefix(dependency.Path, byDescriptor) {
			paths = append(paths, []byte(dependency.Path))
		}
	}
	return paths, nil
}

// additions returns what has been registered since the last call.
func (r *registry) additions() (part Part, err error) {
	defs, err := r.rt.OpDefs()
	if err != nil {
		return part, err
	}
	var newDefs tfpb.OpList
	for _, def := range defs {
		if !r.defs[def.GetName()] {
			r.defs[def.GetName()], newDefs.Op = true, append(newDefs.Op, def)
		}
	}
	table, err := r.rt.KernelTable()
	if err != nil {
		return part, err
	}
	var newKernels tfpb.KernelList
	if r.kernels != nil {
		added := table.Since(r.kernels)
		for op := range added {
			list, err := added.Of(op)
			if err != nil {
				return part, err
			}
			newKernels.Kernel = append(newKernels.Kernel, list...)
		}
	}
	r.kernels = table
	part.Defs, err = proto.Marshal(&newDefs)
	if err != nil {
		return part, err
	}
	part.Kernels, err = proto.Marshal(&newKernels)
	return part, err
}
