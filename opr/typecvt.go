package opr

import (
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// TypeCvt gives the same numbers another encoding. As in ONNX's QuantizeLinear, it divides by
// the scale, rounds half to even, and saturates. An integer with no scale has a scale of 1.
type TypeCvt struct {
	Output graph.Encoding
}

func init() { list(TypeCvt{}) }

// Kind implements graph.Op.
func (TypeCvt) Kind() string { return "TypeCvt" }

// Infer implements graph.Op.
func (t TypeCvt) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	for _, d := range []formats.DType{in[0].DType, t.Output.DType} {
		if !d.InFloat32() && !d.IsByte() && d != formats.Int32 {
			return nil, fmt.Errorf("it does not convert %v, which takes Cast", d)
		}
	}
	return one(t.Output, in[0].Shape)
}

// Eval implements graph.Evaluator.
func (t TypeCvt) Eval(in, out []*graph.Tensor) error {
	values := reals(in[0])
	for i, v := range values {
		switch {
		case t.Output.IsQuantized():
			values[i] = level(float32(v)/t.Output.Scale, t.Output)
		case !t.Output.DType.IsFloat():
			values[i] = math.RoundToEven(v)
		}
	}
	out[0].SetFloat64s(values)
	return nil
}

// Permuted implements Permutable.
func (t TypeCvt) Permuted([]int) graph.Op { return t }
