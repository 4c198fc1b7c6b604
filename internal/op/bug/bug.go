// Package bug marks the errors that come from a mistake in an op's own code. Any other error of an op is
// blamed on its attributes or inputs.
package bug

import (
	"errors"
	"fmt"
)

type mistake struct{ error }

// Errorf returns an error for which Is holds.
func Errorf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// Is reports whether an error comes from Errorf or Recover, or wraps one that does.
func Is(err error) bool { return errors.As(err, &mistake{}) }

// Recover, when deferred, turns a panic in a Go kernel into the error that it points to.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = Errorf("panic in a Go kernel: %v", cause)
	}
}
