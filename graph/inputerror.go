package graph

import "fmt"

// InputError says that the caller's tensor or picture is at fault, and not the model or the machine.
type InputError struct {
	// Input is the name of the model's input, if one is to blame.
	Input string
	Err   error
}

// InputErrorf returns an error whose text is as fmt.Errorf makes it.
func InputErrorf(input, format string, args ...any) *InputError {
	return &InputError{Input: input, Err: fmt.Errorf(format, args...)}
}

// Error returns the text of Err.
func (e *InputError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *InputError) Unwrap() error { return e.Err }
