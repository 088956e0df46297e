package suggest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// A Setting is one thing that a user can ask for, as a library option and as a flag.
type Setting struct{ Option, Flag string }

// Shape returns the setting that fixes an input's shape.
func Shape(input string, shape []int) Setting {
	extents := lists.Map(shape, strconv.Itoa)
	return Setting{
		fmt.Sprintf("WithShape(%s)", strings.Join(append([]string{fmt.Sprintf("%q", input)}, extents...), ", ")),
		fmt.Sprintf("--shape %s=%s", input, strings.Join(extents, "x")),
	}
}

// Outputs returns the setting that cuts a model at some tensors.
func Outputs(names []string) Setting {
	return Setting{"WithOutputs(" + strings.Join(lists.Map(names, strconv.Quote), ", ") + ")", "--outputs " + strings.Join(names, ",")}
}

// AdviceError names the setting that would help. Its text has the option, which a command replaces by the flag.
type AdviceError struct {
	Cause string
	Setting
}

func (e *AdviceError) Error() string { return e.Cause + e.Option }
