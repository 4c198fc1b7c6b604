package inference

import (
	"errors"
	"fmt"
	"strings"

	"github.com/opbridge-go/opbridge/internal/sys/escape"
	"github.com/opbridge-go/opbridge/internal/tf/capi"
)

// ErrClosed is the error of a call that starts after Close.
var ErrClosed = errors.New("the model is closed")

// ErrOverloaded is wrapped by the *Error of a call that was refused, because it could not finish by its deadline or the
// queue was full. Nothing ran, so it is safe to try again, here or elsewhere.
var ErrOverloaded = errors.New("the model is overloaded")

// Error is a failure in TensorFlow, or a call that does not fit the model.
type Error struct {
	// Code is the status, as TensorFlow and gRPC spell it. It is "INVALID_ARGUMENT" for a wrong signature or input,
	// "UNAVAILABLE" for ErrOverloaded, and "RESOURCE_EXHAUSTED" if the call needs more memory than there is.
	Code    string
	Message string

	cause error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns ErrOverloaded, or nil.
func (e *Error) Unwrap() error { return e.cause }

func overloaded(why error) error {
	message := fmt.Sprintf("%v: %v; try again later, allow more time, or add capacity", ErrOverloaded, why)
	return &Error{Code: capi.Unavailable.Name(), Message: message, cause: ErrOverloaded}
}

func errorf(code capi.Code, format string, args ...any) error {
	return &Error{Code: code.Name(), Message: fmt.Sprintf(format, args...)}
}

func failure(what string, cause error) error {
	// TensorFlow quotes the model's names as they are, and puts the node on a line of its own.
	return errorf(capi.CodeOf(cause), "%s: %s", what, escape.Line(strings.ReplaceAll(cause.Error(), "\n\t", "")))
}
