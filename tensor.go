package layoutopt

import (
	"errors"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Tensor is a typed buffer. Its shape is logical, and its format says where each element lies.
type Tensor = graph.Tensor

// Uint16 is an element that is a 16-bit unsigned integer, where a plain uint16 would be taken for a float16.
type Uint16 = graph.Uint16

// Port describes an input or an output of a program.
type Port struct {
	Name string
	// Type has the format of the buffer that the program reads or writes. That is row-major
	// unless the model names another, or leaves it to the optimizer.
	graph.Type
}

// TensorOf wraps row-major elements without a copy. No shape means a scalar.
// A run refuses a tensor whose shape does not fit its elements.
func TensorOf[T graph.Element](elements []T, shape ...int) *Tensor {
	return graph.TensorOf(elements, shape...)
}

// Elements returns t's buffer as a slice, in memory order and without a copy.
// It returns nil if t is nil, or T is not its element type.
func Elements[T graph.Element](t *Tensor) []T { return graph.Elements[T](t) }

// ElementsOf is [Elements] with an error, in place of nil, that says what t holds.
func ElementsOf[T graph.Element](t *Tensor) (_ []T, err error) {
	defer panics.Catch(&err)
	if err := t.Validate(); err != nil {
		return nil, err
	}
	want := TensorOf[T](nil).DType
	switch {
	case t.DType == want, t.DType == formats.Uint16 && want == formats.Float16:
		return Elements[T](t), nil
	case t.DType == formats.Float16 && want == formats.Float32:
		return nil, errors.New("the tensor holds float16, not float32: for float32, compile with WithFloat32Ports(true)")
	}
	return nil, fmt.Errorf("the tensor holds %v, not %v", t.DType, want)
}
