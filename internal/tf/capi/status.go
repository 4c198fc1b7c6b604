package capi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/opbridge-go/opbridge/internal/sys/memory"
)

// Code is a TensorFlow status code.
type Code int32

// The codes that opbridge gives or looks for.
const (
	InvalidArgument   Code = 3
	DeadlineExceeded  Code = 4
	ResourceExhausted Code = 8
	Unimplemented     Code = 12
	Internal          Code = 13
	Unavailable       Code = 14
)

var codeNames = strings.Fields(`OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
	RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED`)

// Name returns the code as TensorFlow and gRPC spell it.
func (c Code) Name() string {
	if c < 0 || int(c) >= len(codeNames) {
		return "UNKNOWN"
	}
	return codeNames[c]
}

// Error is a TensorFlow status other than OK.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an error that reaches TensorFlow with the given code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (s cStatus) err() error {
	if code := tf.GetCode(s); code != 0 {
		return explain(&Error{code, tf.Message(s)})
	}
	return nil
}

// CodeOf returns Internal, unless an error carries a code or is about memory.
func CodeOf(err error) Code {
	coded := &Error{Code: Internal}
	switch {
	case errors.Is(err, memory.ErrExhausted):
		coded.Code = ResourceExhausted
	case errors.Is(err, memory.ErrTooLarge):
		coded.Code = InvalidArgument
	default:
		errors.As(err, &coded)
	}
	return coded.Code
}

func (s cStatus) set(err error) {
	tf.SetStatus(s, CodeOf(err), strings.ReplaceAll(err.Error(), "\x00", `\0`))
}

// check runs call with a new status, and returns that as an error.
func check(call func(cStatus)) error {
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	call(s)
	return s.err()
}

// bytes returns the buffer's own memory.
func (b *cBuffer) bytes() []byte { return unsafe.Slice(b.data, b.length) }

// take decodes an owned buffer and deletes it.
func (b *cBuffer) take(into proto.Message) error {
	defer tf.DeleteBuffer(b)
	return proto.Unmarshal(b.bytes(), into)
}

// newBuffer returns an owned buffer that holds a message.
func newBuffer(message proto.Message) (*cBuffer, error) {
	data, err := proto.Marshal(message)
	if err != nil {
		return nil, err
	}
	return tf.NewBufferFromString(data, len(data)), nil
}

// cStrings returns an array of C strings in Go memory, valid during one call.
func cStrings(texts []string) []*byte {
	pointers := make([]*byte, len(texts))
	for i, text := range texts {
		pointers[i] = &slices.Concat([]byte(text), []byte{0})[0]
	}
	return pointers
}
