package tfserving

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/opbridge-go/opbridge/inference"
	"github.com/opbridge-go/opbridge/internal/sys/memory"
	"github.com/opbridge-go/opbridge/internal/tf/servingpb"
	"github.com/opbridge-go/opbridge/serving"
)

// refusal is an error with its code.
type refusal struct {
	code codes.Code
	// httpStatus is set if HTTP has a better one than the code's.
	httpStatus int
	message    string
}

func (r *refusal) Error() string { return r.message }

func errorf(code codes.Code, format string, args ...any) error {
	return &refusal{code: code, message: fmt.Sprintf(format, args...)}
}

// tooLarge returns the error for a request over a limit. what is a format with one %s, for the limit.
func tooLarge(what string, limit int64) error {
	message := fmt.Sprintf(what, sizeText(limit)) + ": send less at a time, or raise the server's limit on a request's bytes"
	return &refusal{codes.ResourceExhausted, http.StatusRequestEntityTooLarge, message}
}

// codeOf returns an error's gRPC code. An error of no known type is INVALID_ARGUMENT, since the readers of requests return
// plain errors.
func codeOf(err error) codes.Code {
	var own *refusal
	var model *inference.Error
	switch {
	case err == nil:
		return codes.OK
	case errors.As(err, &own):
		return own.code
	case errors.As(err, &model):
		if code := servingpb.StatusProto_Code_value[model.Code]; code != 0 {
			return codes.Code(code)
		}
		return codes.Unknown
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	case errors.Is(err, serving.ErrNotFound):
		return codes.NotFound
	case errors.Is(err, inference.ErrClosed):
		return codes.Unavailable
	case errors.Is(err, memory.ErrExhausted), errors.Is(err, memory.ErrTooLarge):
		return codes.ResourceExhausted
	}
	return codes.InvalidArgument
}

// httpStatuses maps codes to HTTP statuses as TensorFlow Serving does. Any other code is 500.
var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument: http.StatusBadRequest, codes.FailedPrecondition: http.StatusBadRequest, codes.OutOfRange: http.StatusBadRequest,
	codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden, codes.NotFound: http.StatusNotFound,
	codes.AlreadyExists: http.StatusConflict, codes.Aborted: http.StatusConflict, codes.ResourceExhausted: http.StatusTooManyRequests,
	codes.Canceled: 499, codes.Unimplemented: http.StatusNotImplemented, codes.Unavailable: http.StatusServiceUnavailable,
	codes.DeadlineExceeded: http.StatusGatewayTimeout,
}

func httpStatusOf(err error) int {
	var own *refusal
	if errors.As(err, &own) && own.httpStatus != 0 {
		return own.httpStatus
	} else if status, known := httpStatuses[codeOf(err)]; known {
		return status
	}
	return http.StatusInternalServerError
}

// messageOf returns an error's text, cut short in case it quotes a large input. gRPC's clients drop a status of over 8
// KiB, and escaping can triple its size.
func messageOf(err error) string {
	const most = 2000
	text := err.Error()
	if len(text) > most {
		text = text[:most] + "…"
	}
	return strings.ToValidUTF8(text, "?")
}

// survive turns a panic into an error, so that it ends one request and not the process. Defer it.
func (s *Server) survive(err *error) {
	if cause := recover(); cause != nil {
		s.opts.Logger.Error("opbridge: a request met a bug", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = errorf(codes.Internal, "the request met a bug in opbridge: see the server's log")
	}
}
