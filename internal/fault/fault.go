// Package fault is the error that every layer of Creel returns and every door
// shows: what kind of thing went wrong, the cause, and the fix.
package fault

import (
	"errors"
	"fmt"
)

// Kind says who can mend a failure. It is an error itself, so that
// errors.Is(err, fault.Policy) asks for the kind.
type Kind string

// The kinds of failure.
const (
	Input   Kind = "input"   // the request or a config file is wrong
	Policy  Kind = "policy"  // a rule forbids the request
	Sandbox Kind = "sandbox" // the place failed or was lost
	Limit   Kind = "limit"   // a stated limit was reached
)

func (k Kind) Error() string { return string(k) + " error" }

// Errorf returns an error of this kind whose message names the cause.
func (k Kind) Errorf(format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	return &Error{Kind: k, Message: cause.Error(), cause: cause}
}

// Error is a failure that a person or a model can act on.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Fix     string `json:"fix"`

	cause error
}

// WithFix sets the advice that goes with the error, and returns it.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Fix == "" {
		return e.Message
	}
	return e.Message + "\nFix: " + e.Fix
}

// Is reports whether target is the error's kind.
func (e *Error) Is(target error) bool { return target == e.Kind }

// Unwrap exposes what Errorf wrapped with %w. It does not cross the wire.
func (e *Error) Unwrap() error { return e.cause }

// From returns the Error in err's chain. An error that nobody classified is a
// failure of the place, since bad input and policy are always named.
func From(err error) *Error {
	if typed, ok := errors.AsType[*Error](err); ok {
		return typed
	}
	return Sandbox.Errorf("%w", err).WithFix("try again; if it persists, `creel sandbox explain` shows what can start here")
}
