package capi

import (
	"unsafe"

	"github.com/opbridge-go/opbridge/internal/tf/tfpb"
)

// Pointers to TensorFlow's opaque structs.
type (
	cStatus        uintptr
	cTensor        uintptr
	cGraph         uintptr
	cSession       uintptr
	cOptions       uintptr
	cOperation     uintptr
	cDevices       uintptr
	cLibrary       uintptr
	cOpBuilder     uintptr
	cKernelBuilder uintptr
	cConstruction  uintptr
	cCall          uintptr
	cInference     uintptr
	cShape         uintptr
)

// cBuffer is TF_Buffer.
type cBuffer struct {
	data   *byte
	length uintptr
	_      uintptr // the deallocator
}

// cOutput is TF_Output.
type cOutput struct {
	operation cOperation
	index     int32
}

// tf holds the functions of TensorFlow's C API, each field named as its symbol
// less the prefix TF_. A result marked "owned" must go to the matching Delete.
//
// TensorFlow 2.8 has them all. An older runtime may lack some of those past
// core; they stay nil, and TensorFlow.Lacks tells.
var tf struct {
	core
	models
	kernels
	addresses addresses
}

// addresses are those of the functions that assembly calls.
type addresses struct {
	NewStatus, GetCode, DeleteStatus, GetInput, SessionRun, SetOutput, DeleteTensor uintptr
}

// core is what describing a runtime and loading a library take.
type core struct {
	Version                   func() string
	NewStatus                 func() cStatus // owned
	DeleteStatus              func(cStatus)
	SetStatus                 func(s cStatus, code Code, message string)
	GetCode                   func(cStatus) Code
	Message                   func(cStatus) string
	NewBuffer                 func() *cBuffer                        // owned
	NewBufferFromString       func(data []byte, length int) *cBuffer // owned; copies data
	DeleteBuffer              func(*cBuffer)
	NewGraph                  func() cGraph // owned
	DeleteGraph               func(cGraph)
	GraphGetOpDef             func(g cGraph, op string, out *cBuffer, s cStatus)
	GetAllOpList              func() *cBuffer                       // owned
	GetAllRegisteredKernels   func(cStatus) *cBuffer                // owned
	GetRegisteredKernelsForOp func(op string, s cStatus) *cBuffer   // owned
	LoadLibrary               func(path string, s cStatus) cLibrary // owned
	DeleteLibraryHandle       func(cLibrary)                        // the library stays loaded
}

// models is what running a graph takes.
type models struct {
	NewSessionOptions           func() cOptions // owned
	DeleteSessionOptions        func(cOptions)
	SetConfig                   func(o cOptions, config []byte, length int, s cStatus)
	NewImportGraphDefOptions    func() cOptions // owned
	DeleteImportGraphDefOptions func(cOptions)
	GraphImportGraphDef         func(g cGraph, def *cBuffer, o cOptions, s cStatus)
	GraphOperationByName        func(g cGraph, name string) cOperation // the graph's
	OperationNumOutputs         func(cOperation) int32
	NewSession                  func(cGraph, cOptions, cStatus) cSession // owned
	CloseSession                func(cSession, cStatus)
	DeleteSession               func(cSession, cStatus)
	SessionListDevices          func(cSession, cStatus) cDevices // owned
	DeleteDeviceList            func(cDevices)
	DeviceListCount             func(cDevices) int32
	DeviceListType              func(d cDevices, i int32, s cStatus) string
	// The session is owned.
	LoadSessionFromSavedModel func(o cOptions, run *cBuffer, dir string, tags []*byte, count int32,
		g cGraph, meta *cBuffer, s cStatus) cSession
	// The inputs stay the caller's, and the outputs are owned.
	SessionRun func(session cSession, options *cBuffer, feeds []cOutput, inputs []cTensor, inputCount int32,
		fetches []cOutput, outputs []cTensor, outputCount int32, targets []cOperation, targetCount int32,
		metadata *cBuffer, s cStatus)

	// The result is owned. TensorFlow calls free(data, bytes, holder) when it has no more use for the data.
	NewTensor func(dtype int32, dims []int64, rank int32, data unsafe.Pointer, bytes int, free uintptr, holder cTensor) cTensor

	AllocateTensor func(dtype int32, dims []int64, rank int32, bytes int) cTensor // owned; not initialised
	DeleteTensor   func(cTensor)
	TensorType     func(cTensor) int32
	NumDims        func(cTensor) int32
	Dim            func(t cTensor, i int32) int64
	TensorData     func(cTensor) unsafe.Pointer // the tensor's
	StringCopy     func(s *cString, data *byte, length int)
	StringDealloc  func(s *cString)
}

// kernels is what defining an op in Go takes.
type kernels struct {
	NewOpDefinitionBuilder                       func(name string) cOpBuilder // consumed by RegisterOpDefinition
	OpDefinitionBuilderAddInput                  func(b cOpBuilder, spec string)
	OpDefinitionBuilderAddOutput                 func(b cOpBuilder, spec string)
	OpDefinitionBuilderAddAttr                   func(b cOpBuilder, spec string)
	OpDefinitionBuilderSetIsStateful             func(cOpBuilder, bool)
	OpDefinitionBuilderSetShapeInferenceFunction func(b cOpBuilder, callback uintptr)
	RegisterOpDefinition                         func(cOpBuilder, cStatus)

	NewShapeHandle                         func() cShape // owned
	DeleteShapeHandle                      func(cShape)
	ShapeInferenceContextScalar            func(cInference) cShape        // owned
	ShapeInferenceContextVectorFromSize    func(cInference, int64) cShape // owned
	ShapeInferenceContextGetInput          func(c cInference, i int32, out cShape, s cStatus)
	ShapeInferenceContextSetOutput         func(c cInference, i int32, shape cShape, s cStatus)
	ShapeInferenceContextSetUnknownShape   func(cInference, cStatus)
	ShapeInferenceContextWithRank          func(c cInference, shape cShape, rank int64, out cShape, s cStatus)
	ShapeInferenceContextSubshape          func(c cInference, shape cShape, begin, end int64, out cShape, s cStatus)
	ShapeInferenceContextConcatenateShapes func(c cInference, first, second, out cShape, s cStatus)

	// The builder is consumed by RegisterKernelBuilder.
	NewKernelBuilder             func(op, device string, create, compute, destroy uintptr) cKernelBuilder
	KernelBuilder_TypeConstraint func(b cKernelBuilder, attr string, dtype int32, s cStatus)
	KernelBuilder_Priority       func(cKernelBuilder, int32)
	RegisterKernelBuilder        func(name string, b cKernelBuilder, s cStatus)

	OpKernelConstruction_GetAttrType       func(c cConstruction, name string, out *tfpb.DataType, s cStatus)
	OpKernelConstruction_GetAttrInt64      func(c cConstruction, name string, out *int64, s cStatus)
	OpKernelConstruction_GetAttrFloat      func(c cConstruction, name string, out *float32, s cStatus)
	OpKernelConstruction_GetAttrBool       func(c cConstruction, name string, out *bool, s cStatus)
	OpKernelConstruction_GetAttrSize       func(c cConstruction, name string, items, bytes *int32, s cStatus)
	OpKernelConstruction_GetAttrString     func(c cConstruction, name string, out []byte, length int, s cStatus)
	OpKernelConstruction_GetAttrTypeList   func(c cConstruction, name string, out []tfpb.DataType, count int, s cStatus)
	OpKernelConstruction_GetAttrInt64List  func(c cConstruction, name string, out []int64, count int, s cStatus)
	OpKernelConstruction_GetAttrFloatList  func(c cConstruction, name string, out []float32, count int, s cStatus)
	OpKernelConstruction_GetAttrBoolList   func(c cConstruction, name string, out []bool, count int, s cStatus)
	OpKernelConstruction_GetAttrStringList func(c cConstruction, name string, starts []uintptr, lengths []int, count int,
		storage []byte, bytes int, s cStatus)
	OpKernelConstruction_Failure func(cConstruction, cStatus)

	NumInputs               func(cCall) int32
	NumOutputs              func(cCall) int32
	ExpectedOutputDataType  func(c cCall, i int32) int32
	GetInput                func(c cCall, i int32, out *cTensor, s cStatus) // *out is owned
	SetOutput               func(c cCall, i int32, t cTensor, s cStatus)    // shares t's buffer
	OpKernelContext_Failure func(cCall, cStatus)
	// The result is an owned handle on the output's buffer.
	AllocateOutput func(c cCall, i, dtype int32, dims []int64, rank int32, bytes int, s cStatus) cTensor
}
