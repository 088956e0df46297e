// Package bail abandons a job at its first fault, as go/parser does, so that code which reads a file
// or rewrites a graph can be written for the one that is right. Each entry point defers Catch.
package bail

import (
	"errors"
	"fmt"
)

type fault struct{ error }

// Errorf abandons the job with that error.
func Errorf(format string, args ...any) { panic(fault{fmt.Errorf(format, args...)}) }

// Unsupportedf is Errorf for a file that may be right, but needs what is lacking here.
func Unsupportedf(format string, args ...any) { panic(fault{unsupported{fmt.Errorf(format, args...)}}) }

type unsupported struct{ error }

func (unsupported) Unwrap() error { return errors.ErrUnsupported }

// If abandons the job if err is not nil.
func If(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// Must returns v, or abandons the job.
func Must[T any](v T, err error) T {
	If(err)
	return v
}

// Catch stores the error that the job was abandoned with, and must be deferred. Other panics go on.
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case fault:
		*err = r.error
	default:
		panic(r)
	}
}

// Try runs f, and returns the error that it was abandoned with.
func Try(f func()) (err error) {
	defer Catch(&err)
	f()
	return nil
}
