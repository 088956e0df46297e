package model

import (
	"errors"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/internal/base/suggest"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
)

// Unsupported is something in an ONNX model that cannot be imported.
type Unsupported struct {
	// What is an operator, a form of one or an element type, as in "Loop", "4-D Conv" or "string tensors".
	What string
	// Where names the first node, or the input, that has it. The node may lie in a subgraph.
	Where string
}

// UnsupportedError is wrapped by the error for a model that has anything unsupported.
type UnsupportedError struct {
	// Unsupported lists each such thing once.
	Unsupported []Unsupported
	// Cut holds the last tensors that can be computed without them. With their names as
	// [Options.Outputs], the model imports. It is empty if there are none, or if the inputs' shapes are open.
	// A tensor whose shape depends on values has none.
	Cut []Output
}

// Error lists what is unsupported, and then the cut.
func (e *UnsupportedError) Error() string {
	const mostListed = 50
	var listed, names, types []string
	for _, u := range e.Unsupported[:min(len(e.Unsupported), mostListed)] {
		listed = append(listed, fmt.Sprintf("%s (at %q)", u.What, u.Where))
	}
	more := len(e.Unsupported) - mostListed
	if more > 0 {
		listed = append(listed, fmt.Sprintf("and %d more", more))
	}
	text := "unsupported: " + strings.Join(listed, ", ")
	if len(e.Cut) == 0 || len(e.Cut) > mostListed {
		return text
	}
	for _, out := range e.Cut {
		description := fmt.Sprintf("%v %v", out.DType, out.Shape)
		if out.Shape == nil {
			description = "a dynamic shape"
		}
		names, types = append(names, out.Name), append(types, description)
	}
	return fmt.Sprintf("%s; to run the model up to there, cut it with %s (%s)", text, suggest.Outputs(names).Option, strings.Join(types, ", "))
}

// Unwrap returns [errors.ErrUnsupported].
func (*UnsupportedError) Unwrap() error { return errors.ErrUnsupported }

// Unsupported returns what keeps the whole model from being imported, without reading its weights into a graph.
// A branch of an If does not count if the model's own shapes say that it is never taken.
func (m *Model) Unsupported() []Unsupported {
	if file, ok := m.source.(*onnx.Model); ok {
		return unsupportedError(&onnx.RefusalError{Lacks: file.Lacks()}).Unsupported
	}
	return nil
}

func unsupportedError(r *onnx.RefusalError) *UnsupportedError {
	e := &UnsupportedError{}
	for _, lack := range r.Lacks {
		e.Unsupported = append(e.Unsupported, Unsupported(lack))
	}
	for _, out := range r.Cut {
		e.Cut = append(e.Cut, Output{out.Name, out.DType, out.Shape})
	}
	return e
}
