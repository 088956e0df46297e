package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// maxPieces is how many nodes deep a spelled-out PReLU may be.
const maxPieces = 5

// findPReLU recognizes relu(x) - a*relu(-x), max(x, a*x) and their kin. All their pieces are
// straight on each side of zero, and so is the whole, which its values at 1 and -1 then determine.
func findPReLU(e *editor, n *graph.Node) {
	if len(n.Inputs) < 2 {
		return
	}
	x := e.vertexOf(result(n), maxPieces)
	if x == result(n) || !x.Shape.Equal(result(n).Shape) {
		return
	}
	rising := valueAt(result(n), x, 1)
	slope := evaluate(opr.ElemwiseOf(opr.Neg), valueAt(result(n), x, -1))
	// A slope of 0 would give NaN at -Inf, where a rectifier gives 0.
	if !slices.Contains(floats(slope), 0) && all(floats(rising), isOne) && !all(floats(slope), isOne) && all(floats(slope), finite) {
		e.setChain(n, opr.Elemwise{}, chain.New(x, chain.WithValue(opr.PReLU, slope)))
	}
}

// vertexOf returns the furthest value x such that v is straight in x on each side of zero.
func (e *editor) vertexOf(v *graph.Value, depth int) *graph.Value {
	c, ok := floatChain(v.Producer)
	if !ok || depth == 0 || !all(c.Steps, bendsOnlyAtZero) {
		return v
	}
	var x *graph.Value
	for _, in := range v.Producer.Inputs {
		if e.sole(in) {
			in = e.vertexOf(in, depth-1)
		}
		if x != nil && in != x {
			return v
		}
		x = in
	}
	return x
}

func bendsOnlyAtZero(s chain.Step) bool {
	if low, high, ok := s.Bounds(); ok {
		return (low == 0 || low == -infinity) && (high == 0 || high == infinity)
	}
	switch s.Mode {
	case opr.Neg, opr.Abs, opr.LeakyReLU:
		return true
	case opr.Mul, opr.Div, opr.PReLU:
		return s.Value != nil && !s.Reverse
	case opr.Add, opr.Sub, opr.Min, opr.Max:
		return s.Y != nil && !s.Extend
	default:
		return false
	}
}

// valueAt returns what v is where x is one number.
func valueAt(v, x *graph.Value, number float32) *graph.Tensor {
	if v == x {
		return scalar(number)
	}
	in := lists.Map(v.Producer.Inputs, func(operand *graph.Value) *graph.Tensor { return valueAt(operand, x, number) })
	return evaluate(v.Producer.Op, in...)
}
