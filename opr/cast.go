package opr

import (
	"errors"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Cast converts between element types with no scale. It rounds toward zero, and saturates.
type Cast struct {
	DType formats.DType
}

// Kind implements graph.Op.
func (Cast) Kind() string { return "Cast" }

// Infer implements graph.Op.
func (c Cast) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if in[0].IsQuantized() {
		return nil, errors.New("the input is quantized, which takes TypeCvt")
	}
	return one(graph.Encoding{DType: c.DType}, in[0].Shape)
}

// Eval implements graph.Evaluator.
func (Cast) Eval(in, out []*graph.Tensor) error {
	if in[0].DType == out[0].DType {
		return copyBytes(in, out)
	}
	out[0].SetFloat64s(in[0].Float64s())
	return nil
}

// Permuted implements Permutable.
func (c Cast) Permuted([]int) graph.Op { return c }
