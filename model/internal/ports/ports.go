// Package ports settles what a caller asks of a model's inputs and outputs, whatever its file format.
package ports

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// Open is the extent of a dimension that the model leaves to its caller.
const Open = -1

// Input is an input, or an output, as a file declares it. A nil Shape leaves even the rank open.
type Input struct {
	Name  string
	DType formats.DType
	Shape formats.Shape
	// Zeros lists the open axes that the file gives as 0, which it may mean.
	Zeros []int
}

// Request says which graph to make of a model.
type Request struct {
	Shapes map[string]formats.Shape
	// Outputs, if not empty, takes the place of the model's own.
	Outputs []string
	Budget  *stored.Budget
	// KeepUnknown makes an opaque node of an operator that we lack.
	KeepUnknown bool
	// Folded may be nil.
	Folded *memo.Memo
	// Logger, if not nil, is warned of what is ignored or approximated.
	Logger *slog.Logger
}

// Check refuses a shape for an input that the model lacks.
func (r Request) Check(inputs []Input) error {
	names := make([]string, len(inputs))
	for i, in := range inputs {
		names[i] = in.Name
	}
	for _, name := range slices.Sorted(maps.Keys(r.Shapes)) {
		if !slices.Contains(names, name) {
			return suggest.Unknown("input", name, names)
		}
	}
	return nil
}

// Shape returns the shape that in takes: the one asked for, or its own with an open batch of 1.
func (r Request) Shape(in Input) (formats.Shape, error) {
	shape, asked := r.Shapes[in.Name]
	if !asked {
		shape = in.Shape
	}
	shape = slices.Clone(shape)
	if !asked && len(shape) > 0 && shape[0] == Open {
		shape[0] = 1
	}
	switch {
	case !asked && in.Shape == nil:
		return nil, advise(fmt.Sprintf("input %q has no shape: give it one", in.Name), in.Name, formats.Shape{1, 3, Open, Open})
	case !asked && slices.Contains(shape, Open):
		return nil, advise(fmt.Sprintf("input %q is %s: fix its open dimensions", in.Name, describe(in.Shape)), in.Name, shape)
	case in.Shape != nil && !in.fits(shape):
		return nil, fmt.Errorf("input %q is %s, so it cannot be %v%s", in.Name, describe(in.Shape), shape, suggest.Axes(shape, in.fits))
	}
	for axis, extent := range shape {
		if extent == 0 && (in.Shape == nil || in.Shape[axis] == Open) && !slices.Contains(in.Zeros, axis) {
			return nil, fmt.Errorf("input %q cannot be %v: that holds no elements", in.Name, shape)
		}
	}
	if err := shape.Validate(); err != nil {
		return nil, fmt.Errorf("input %q: %w", in.Name, err)
	}
	return shape, nil
}

// advise ends a message with a setting that fills the open dimensions of an example.
func advise(message, input string, example formats.Shape) error {
	for axis, extent := range example {
		if extent == Open {
			example[axis] = 224
		}
	}
	return &suggest.AdviceError{Cause: message + ", as in ", Setting: suggest.Shape(input, example)}
}

func (in Input) fits(shape formats.Shape) bool {
	return slices.EqualFunc(shape, in.Shape, func(extent, want int) bool { return want == Open || extent == want })
}

func describe(shape formats.Shape) string { return strings.ReplaceAll(shape.String(), "-1", "?") }

// DropUnread removes the inputs that nothing reads, as is right for a graph that was cut short.
func DropUnread(g *graph.Graph) {
	uses := g.Uses()
	g.Inputs = slices.DeleteFunc(g.Inputs, func(p graph.Port) bool { return len(uses[p.Value]) == 0 })
}
