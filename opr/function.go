package opr

import (
	"cmp"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Function applies a [Mode] of one operand to float64, in float64. [Elemwise] does that for other floats.
type Function struct {
	Mode        Mode
	Alpha, Beta float32
}

func init() { list(Function{}) }

// Kind implements graph.Op.
func (Function) Kind() string { return "Function" }

// Step returns the same function as a post-op.
func (f Function) Step() PostOp { return PostOp{Mode: f.Mode, Alpha: f.Alpha, Beta: f.Beta} }

// Infer implements graph.Op.
func (f Function) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if _, err := inferChain([]PostOp{f.Step()}, in[0].Shape, in); err != nil {
		return nil, err
	}
	if in[0].DType != formats.Float64 {
		return nil, fmt.Errorf("the input is %v, want float64", in[0].Encoding)
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Work implements graph.WorkCounter.
func (f Function) Work(_, out []graph.Type) float64 { return chainWork([]PostOp{f.Step()}, out[0]) }

// Scalar returns the function of one number.
func (f Function) Scalar() func(x float64) float64 {
	// The table's own forms of these two round to float32.
	switch f.Mode {
	case HardSigmoid:
		return func(x float64) float64 { return min(max(float64(float64(f.Alpha)*x)+float64(f.Beta), 0), 1) }
	case HardSwish:
		slope := cmp.Or(float64(f.Alpha), 1.0/6)
		return func(x float64) float64 { return x * min(max(float64(slope*x)+0.5, 0), 1) }
	}
	unary, step := functions[f.Mode].unary, f.Step()
	return func(x float64) float64 { return unary(x, step) }
}

// Eval implements graph.Evaluator.
func (f Function) Eval(in, out []*graph.Tensor) error {
	y, scalar := graph.Elements[float64](out[0]), f.Scalar()
	for i, x := range graph.Elements[float64](in[0]) {
		y[i] = scalar(x)
	}
	return nil
}

// Permuted implements Permutable.
func (f Function) Permuted([]int) graph.Op { return f }
