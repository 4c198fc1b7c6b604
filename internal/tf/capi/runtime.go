// Package capi calls TensorFlow's C API through purego, so that it links beside
// any binding, or none. It knows nothing of opbridge's ops.
package capi

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/opbridge-go/opbridge/internal/sys/linker"
	"github.com/opbridge-go/opbridge/internal/sys/locate"
)

// TensorFlow is the one runtime in this process. It is safe for concurrent use,
// and is never unloaded.
type TensorFlow struct {
	// Version is as TF_Version reports it.
	Version string
	// Path is the library that holds the C API.
	Path string
	// Source says in words how it was found.
	Source string

	handle  linker.Handle
	missing map[Feature][]string
}

// Linked is the Source of a runtime that was in the process before Open.
const Linked = "linked into the process"

// Build returns what package locate needs to find the packages that are installed for this runtime.
func (rt *TensorFlow) Build() locate.Build {
	return locate.Build{Version: rt.Version, Library: rt.Path}
}

// Feature is a part of the C API that a runtime older than 2.8 may lack.
type Feature int

// The features.
const (
	// Sessions covers sessions and tensors.
	Sessions Feature = iota
	// GoKernels covers defining ops and kernels, and Sessions too.
	GoKernels
)

var process struct {
	sync.Mutex
	runtime *TensorFlow
}

// Open returns the TensorFlow that is in the process. If there is none, it
// loads the best one on the machine.
func Open() (*TensorFlow, error) { return open(locate.Runtimes) }

// OpenFile is Open, with the library to load if the process has no TensorFlow.
func OpenFile(path string) (*TensorFlow, error) {
	return open(func() ([]locate.Installation, error) {
		return []locate.Installation{{Library: path, Source: "the parent process"}}, nil
	})
}

func open(search func() ([]locate.Installation, error)) (*TensorFlow, error) {
	process.Lock()
	defer process.Unlock()
	if process.runtime != nil {
		return process.runtime, nil
	}
	rt := &TensorFlow{Source: Linked}
	rt.Path = linkedRuntime()
	if rt.Path != "" {
		rt.handle = linker.Keep(rt.Path)
	} else {
		found, err := search()
		if err != nil {
			return nil, err
		}
		rt.Path, rt.Source = found[0].Library, found[0].Source
		if err := rt.loadAtLogLevel(); err != nil {
			remedy := "; point OPBRIDGE_TF at a working one, or run `opbridge install tensorflow`"
			if known := linker.Remedy(rt.Path, err.Error()); known != "" {
				remedy = ". " + known
			}
			return nil, fmt.Errorf("%w: cannot load %s (%s): %w%s", locate.ErrNoRuntime, rt.Path, rt.Source, err, remedy)
		}
	}
	if missing := rt.bind(&tf.core); len(missing) > 0 {
		return nil, fmt.Errorf("%w: %s lacks %s; use TensorFlow 2.8 or later",
			locate.ErrNoRuntime, rt.Path, strings.Join(missing, ", "))
	}
	sessions := rt.bind(&tf.models)
	rt.bind(&tf.addresses) // these functions are in the other tables too, which report any that are missing
	rt.missing = map[Feature][]string{Sessions: sessions, GoKernels: append(rt.bind(&tf.kernels), sessions...)}
	rt.Version = tf.Version()
	abortedSteps = rt.findAbortedList()
	process.runtime = rt
	return rt, nil
}

// linkedRuntime returns the file of the TensorFlow that is loaded already, or "".
func linkedRuntime() string {
	const probe = "TF_NewGraph"
	address := linker.Global.Symbol(probe)
	// Another purego user, or a plugin, may have opened it locally.
	for _, soname := range locate.APILibraries {
		if address == 0 {
			address = linker.Find(soname, probe)
		}
	}
	return linker.FileAt(address)
}

// symbol returns the address of one of the runtime's symbols, or 0.
func (rt *TensorFlow) symbol(name string) uintptr {
	if address := linker.Global.Symbol(name); address != 0 {
		return address
	}
	return rt.handle.Symbol(name)
}

// bind fills a struct of functions or of their addresses, and returns the symbols that it could not find.
func (rt *TensorFlow) bind(table any) (missing []string) {
	fields := reflect.ValueOf(table).Elem()
	for i := range fields.NumField() {
		name := "TF_" + fields.Type().Field(i).Name
		address := rt.symbol(name)
		switch field := fields.Field(i); {
		case address == 0:
			missing = append(missing, name)
		case field.Kind() == reflect.Uintptr:
			field.SetUint(uint64(address))
		default:
			bindFunction(field.Addr().Interface(), address)
		}
	}
	return missing
}

// Lacks returns the functions of a feature that the runtime does not export.
// Using a feature that lacks any is a panic.
func (rt *TensorFlow) Lacks(feature Feature) []string { return rt.missing[feature] }
