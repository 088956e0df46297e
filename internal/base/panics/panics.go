// Package panics turns a panic into an error, so that a fault of ours does not end the user's process.
// Every exported function of a public package that returns an error defers [Catch], and so does every goroutine that we start.
package panics

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strings"
)

// Variable names the setting that lets faults through with their stacks. Tests that accept any error need that.
const Variable = "LAYOUTOPT_PANIC"

type thrown struct{ error }

// Throw passes err to the nearest Catch, from a function that has no error to return.
func Throw(err error) { panic(thrown{err}) }

// Catch must be deferred. It stops a panic, and stores an error that says where it began.
func Catch(err *error) {
	switch value := recover().(type) {
	case nil:
	case thrown:
		*err = value.error
	default:
		if os.Getenv(Variable) != "" {
			panic(value)
		}
		*err = fmt.Errorf("internal error in %s: %v", origin(), value)
	}
}

// origin returns the place of the first of the panics on the stack, since a deferred function may have raised it again.
func origin() (place string) {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	panicking := false
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		switch {
		case frame.Function == "runtime.gopanic":
			panicking = true
		case panicking && !strings.HasPrefix(frame.Function, "runtime."):
			place, panicking = fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line), false
		}
	}
	return place
}
