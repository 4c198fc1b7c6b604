package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/capi"
	"github.com/opbridge-go/opbridge/internal/tfpb"
)

// Any program that links this package can be the child, and then never reaches main.
func init() {
	version, isChild := os.LookupEnv(childVariable)
	if !isChild {
		return
	}
	// A library's own children must not hold the answers open.
	syscall.CloseOnExec(answerFD)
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
	// A crash is an expected outcome here, and a dump would take gigabytes.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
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
	registry := &registry{rt: rt, defs: map[string]bool{}}
	if _, err := registry.news(); err != nil {
		return err
	}
	if err := answers.Encode(answer{}); err != nil {
		return err
	}
	parts := map[string]Part{}
	for _, files := range req.Libraries {
		var reply answer
		for i, file := range files {
			path := string(file)
			if _, loaded := parts[path]; !loaded {
				// A dependency may not load alone; it then counts as part of the library.
				if err := rt.LoadLibrary(path); err != nil && i == len(files)-1 {
					return err
				}
				if parts[path], err = registry.news(); err != nil {
					return err
				}
			}
			reply.Parts = append(reply.Parts, parts[path])
		}
		if err := answers.Encode(reply); err != nil {
			return err
		}
	}
	return nil
}

// registry follows what is registered with TensorFlow.
type registry struct {
	rt      *capi.Runtime
	defs    map[string]bool
	kernels capi.KernelTable
}

// news returns what has been registered since the last call.
func (r *registry) news() (part Part, err error) {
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
	if part.Defs, err = proto.Marshal(&newDefs); err != nil {
		return part, err
	}
	part.Kernels, err = proto.Marshal(&newKernels)
	return part, err
}
