package schema

import (
	"math"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// estimate is a guess at the size of a value under random weights. It had better be too
// high than too low: activations that fade are kept up by the biases, and those that grow overflow.
type estimate struct {
	// power is the mean square.
	power float64
	// symmetric says that it is as often negative as positive.
	symmetric bool
}

// estimates follows a graph while it is built.
type estimates struct {
	values map[*graph.Value]estimate
	// sums holds the power of the sums that each made-up weight gives.
	sums map[*graph.Tensor]float64
}

// of returns the estimate for v. An input is taken to be of unit size, or to fill its quantized range.
func (e estimates) of(v *graph.Value) estimate {
	if known, ok := e.values[v]; ok {
		return known
	}
	if v.IsQuantized() {
		return estimate{power: fullPower(v.Encoding)}
	}
	return estimate{power: 1}
}

// observe estimates n's outputs.
func (e estimates) observe(n *graph.Node) {
	if len(n.Inputs) == 0 {
		return
	}
	x := e.of(n.Inputs[0])
	switch op := n.Op.(type) {
	case opr.Convolver:
		if power, ok := e.sums[op.Common().Weight]; ok {
			x = estimate{power, true}
		}
	case opr.Normalize:
		x = estimate{1, true}
	case opr.Pooling:
		if op.Mode == opr.MaxPool {
			x = estimate{power: 2 * x.power}
		}
	}
	if chained, ok := n.Op.(opr.Chained); ok {
		for _, p := range chained.Chain() {
			x = x.after(p, e.of(n.Inputs[p.Input]))
		}
	}
	for _, v := range n.Outputs {
		e.values[v] = x
		if v.IsQuantized() {
			e.values[v] = estimate{power: min(x.power, fullPower(v.Encoding))}
		}
	}
}

// after returns the estimate that one step leaves, given that of the input which it reads, if any.
func (x estimate) after(p opr.PostOp, y estimate) estimate {
	switch p.Mode {
	case opr.ReLU, opr.ReLU6, opr.LeakyReLU, opr.PReLU, opr.SiLU, opr.HardSwish, opr.GELU, opr.GELUTanh, opr.Mish:
		if x.symmetric {
			x.power /= 2
		}
		if p.Mode == opr.ReLU6 {
			x.power = min(x.power, square(6)/2)
		}
		return estimate{power: x.power}
	case opr.Sigmoid, opr.HardSigmoid, opr.Tanh:
		return estimate{power: 0.5}
	}
	switch {
	case p.Input == 0:
		return estimate{power: x.power}
	case p.Mode == opr.Mul:
		return estimate{x.power * y.power, x.symmetric || y.symmetric}
	case x.symmetric || y.symmetric:
		return estimate{x.power + y.power, x.symmetric && y.symmetric}
	}
	return estimate{power: square(math.Sqrt(x.power) + math.Sqrt(y.power))} // their means add up
}

// fullPower returns the power of a value that uses all of e's range.
func fullPower(e graph.Encoding) float64 {
	low, high := e.DType.Range()
	return square(max(high-float64(e.ZeroPoint), float64(e.ZeroPoint)-low) * float64(e.Scale) / 2)
}

func square(x float64) float64 { return x * x }
