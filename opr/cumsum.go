package opr

import (
	"cmp"
	"errors"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// CumSum gives the running sum along an axis. Floats are rounded at each step, and integers wrap around.
type CumSum struct {
	Axis int
	// Exclusive leaves each element out of its own sum, and Reverse sums from the end.
	Exclusive, Reverse bool
}

func init() { list(CumSum{}) }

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
	if in[0].DType == formats.Bool {
		return nil, errors.New("it cannot add bools")
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Work implements graph.WorkCounter.
func (CumSum) Work(in, _ []graph.Type) float64 { return float64(in[0].Shape.Size()) }

// Loop implements Looper. A run is all that lies along the axis and inside it.
func (c CumSum) Loop(in []Operand) (Loop, bool) {
	x := in[0]
	extent, width := x.Shape[c.Axis], x.Strides[c.Axis]
	add := map[int]func(CumSum, []byte, []byte, int){1: accumulate[uint8], 2: accumulate[uint16], 4: accumulate[uint32], 8: accumulate[uint64]}[x.DType.Size()]
	switch x.DType {
	case formats.Float32:
		add = accumulate[float32]
	case formats.Float64:
		add = accumulate[float64]
	}
	return Loop{Count: x.Span() / extent / width, Cycles: 2, Run: func(i int, out []byte, in [4][]byte) error {
		add(c, out, in[0][i*len(out):], width)
		return nil
	}}, x.Block == 1 || c.Axis != formats.C
}

// accumulate gives each row of that width the sum of the rows so far.
func accumulate[T uint8 | uint16 | uint32 | uint64 | float32 | float64](c CumSum, out, in []byte, width int) {
	sums, x := raw.Slice[T](out), raw.Slice[T](in)
	first, step, lag := 0, width, 0
	if c.Reverse {
		first, step = len(sums)-width, -width
	}
	copy(sums[first:][:width], x[first:])
	if c.Exclusive {
		lag = step
		clear(sums[first:][:width])
	}
	for row := first + step; row >= 0 && row < len(sums); row += step {
		for i := row; i < row+width; i++ {
			sums[i] = sums[i-step] + x[i-lag]
		}
	}
}

// Eval implements graph.Evaluator.
func (c CumSum) Eval(in, out []*graph.Tensor) error { return evalLoop(c, in, out) }

// Permuted implements Permutable.
func (c CumSum) Permuted(perm []int) graph.Op {
	c.Axis = slices.Index(perm, c.Axis)
	return c
}
