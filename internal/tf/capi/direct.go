package capi

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

// bindFunction sets a function variable to call an address.
func bindFunction(variable any, address uintptr) {
	if !bindDirectly(variable, address) {
		purego.RegisterFunc(variable, address)
	}
}

// bindDirectly binds a function without reflection, and returns false if it does not know the function's type. A kernel calls
// TensorFlow some ten times for each tensor, and purego.RegisterFunc's reflection takes longer than those calls do.
func bindDirectly(variable any, address uintptr) bool {
	switch f := variable.(type) {
	case *func() cStatus:
		*f = func() cStatus { return cStatus(invoke(address)) }
	case *func(cStatus):
		*f = func(s cStatus) { invoke(address, uintptr(s)) }
	case *func(cStatus) Code:
		*f = func(s cStatus) Code { return Code(invoke(address, uintptr(s))) }
	case *func(cTensor):
		*f = func(t cTensor) { invoke(address, uintptr(t)) }
	case *func(cTensor) int32:
		*f = func(t cTensor) int32 { return int32(invoke(address, uintptr(t))) }
	case *func(cTensor, int32) int64:
		*f = func(t cTensor, i int32) int64 { return int64(invoke(address, uintptr(t), uintptr(i))) }
	case *func(cTensor) unsafe.Pointer:
		*f = func(t cTensor) unsafe.Pointer {
			data := invoke(address, uintptr(t))
			return *(*unsafe.Pointer)(unsafe.Pointer(&data))
		}
	case *func(*cString, *byte, int):
		*f = func(s *cString, data *byte, length int) {
			invoke(address, uintptr(unsafe.Pointer(s)), uintptr(unsafe.Pointer(data)), uintptr(length))
		}
	case *func(cCall) int32:
		*f = func(c cCall) int32 { return int32(invoke(address, uintptr(c))) }
	case *func(cCall, int32) int32:
		*f = func(c cCall, i int32) int32 { return int32(invoke(address, uintptr(c), uintptr(i))) }
	case *func(cCall, int32, *cTensor, cStatus):
		*f = func(c cCall, i int32, out *cTensor, s cStatus) {
			invoke(address, uintptr(c), uintptr(i), uintptr(unsafe.Pointer(out)), uintptr(s))
		}
	case *func(cCall, int32, int32, []int64, int32, int, cStatus) cTensor:
		*f = func(c cCall, i, dtype int32, dims []int64, rank int32, bytes int, s cStatus) cTensor {
			return cTensor(invoke(address, uintptr(c), uintptr(i), uintptr(dtype), uintptr(unsafe.Pointer(unsafe.SliceData(dims))),
				uintptr(rank), uintptr(bytes), uintptr(s)))
		}
	case *func(int32, []int64, int32, int) cTensor:
		*f = func(dtype int32, dims []int64, rank int32, bytes int) cTensor {
			return cTensor(invoke(address, uintptr(dtype), uintptr(unsafe.Pointer(unsafe.SliceData(dims))), uintptr(rank), uintptr(bytes)))
		}
	case *func([]byte, int) *cBuffer:
		*f = func(data []byte, length int) *cBuffer {
			buffer := invoke(address, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(length))
			return *(**cBuffer)(unsafe.Pointer(&buffer))
		}
	case *func(*cBuffer):
		*f = func(b *cBuffer) { invoke(address, uintptr(unsafe.Pointer(b))) }
	case *func(int32, []int64, int32, unsafe.Pointer, int, uintptr, cTensor) cTensor:
		*f = func(dtype int32, dims []int64, rank int32, data unsafe.Pointer, bytes int, free uintptr, holder cTensor) cTensor {
			return cTensor(invoke(address, uintptr(dtype), uintptr(unsafe.Pointer(unsafe.SliceData(dims))), uintptr(rank),
				uintptr(data), uintptr(bytes), free, uintptr(holder)))
		}
	case *func(*cString):
		*f = func(s *cString) { invoke(address, uintptr(unsafe.Pointer(s))) }
	case *func(cSession, *cBuffer, []cOutput, []cTensor, int32, []cOutput, []cTensor, int32, []cOperation, int32, *cBuffer, cStatus):
		*f = func(session cSession, options *cBuffer, feeds []cOutput, inputs []cTensor, inputCount int32,
			fetches []cOutput, outputs []cTensor, outputCount int32, targets []cOperation, targetCount int32, metadata *cBuffer, s cStatus,
		) {
			invoke(address, uintptr(session), uintptr(unsafe.Pointer(options)),
				uintptr(unsafe.Pointer(unsafe.SliceData(feeds))), uintptr(unsafe.Pointer(unsafe.SliceData(inputs))), uintptr(inputCount),
				uintptr(unsafe.Pointer(unsafe.SliceData(fetches))), uintptr(unsafe.Pointer(unsafe.SliceData(outputs))), uintptr(outputCount),
				uintptr(unsafe.Pointer(unsafe.SliceData(targets))), uintptr(targetCount), uintptr(unsafe.Pointer(metadata)), uintptr(s))
		}
	default:
		return false
	}
	return true
}

// invoke calls a C function whose arguments and result are integers or pointers.
//
//go:uintptrescapes
func invoke(address uintptr, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(address, args...)
	return result
}
