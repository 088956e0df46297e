package opr

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// CumSum gives the running sum along an axis. Floats are rounded at each step, and integers wrap around.
type CumSum struct {
	Axis int
	// Exclusive leaves each element out of its own sum, and Reverse sums from the end.
	Exclusive, Reverse bool
}

// Kind implements graph.Op.
func (CumSum) Kind() string { return "CumSum" }

// Infer implements graph.Op.
func (c CumSum) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := wantInputs(in, 1); err != nil {
		return nil, err
	}
	if err := cmp.Or(wantAxes(in[0].Shape, c.Axis), wantPlainNumbers(in[0])); err != nil {
		return nil, err
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Work implements graph.WorkCounter.
func (CumSum) Work(in, _ []graph.Type) float64 { return float64(in[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (c CumSum) Eval(in, out []*graph.Tensor) error {
	lines := fibres(in[0].Shape, []int{c.Axis})
	copy(out[0].Data, in[0].Data)
	switch in[0].DType {
	case formats.Float32:
		accumulate(c, graph.Elements[float32](out[0]), lines)
	case formats.Float64:
		accumulate(c, graph.Elements[float64](out[0]), lines)
	default:
		values := exact[int64](in[0])
		accumulate(c, values, lines)
		setExact(out[0], values)
	}
	return nil
}

func accumulate[T float32 | wide](c CumSum, values []T, lines [][]int) {
	for _, line := range lines {
		if c.Reverse {
			slices.Reverse(line)
		}
		var sum T
		for _, position := range line {
			before := sum
			sum += values[position]
			values[position] = sum
			if c.Exclusive {
				values[position] = before
			}
		}
	}
}

// Permuted implements Permutable.
func (c CumSum) Permuted(perm []int) graph.Op {
	c.Axis = slices.Index(perm, c.Axis)
	return c
}
