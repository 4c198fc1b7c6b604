package capi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/protobuf/proto"
)

// Code is a TensorFlow status code.
type Code int32

// The codes that opbridge gives.
const (
	InvalidArgument   Code = 3
	ResourceExhausted Code = 8
	Unimplemented     Code = 12
	Internal          Code = 13
)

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
		return &Error{code, tf.Message(s)}
	}
	return nil
}

// set stores err, as an internal error unless it carries a code.
func (s cStatus) set(err error) {
	coded := &Error{Code: Internal}
	errors.As(err, &coded)
	tf.SetStatus(s, coded.Code, strings.ReplaceAll(err.Error(), "\x00", `\0`))
}

// check runs call with a new status, and returns that as an error.
func check(call func(cStatus)) error {
	s := tf.NewStatus()
	defer tf.DeleteStatus(s)
	call(s)
	return s.err()
}

// take decodes an owned buffer and deletes it.
func (b *cBuffer) take(into proto.Message) error {
	defer tf.DeleteBuffer(b)
	return proto.Unmarshal(unsafe.Slice(b.data, b.length), into)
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
