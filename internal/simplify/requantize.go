package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// fuseRequantizations fuses elementwise work into the node that makes an 8-bit operand for it
// alone. The operand is never stored, but is rounded in registers as if it had been.
func fuseRequantizations(e *editor, n *graph.Node) {
	var c chain
	switch {
	case is[opr.ElemwiseMultiType](n) && isRealChained(n):
		c = chainOf(n)
	case is[opr.TypeCvt](n) && isQuantized(result(n)):
		c = chain{x: n.Inputs[0]}
	default:
		return
	}
	for _, c := range e.hostedForms(c, result(n).Shape) {
		host := c.x.Producer
		if !isQuantized(c.x) || is[opr.Resize](host) || mayGiveNaN(host) {
			continue
		}
		whole := chainOf(host).then(rounding(host)...).then(c.steps...)
		if carries(host, whole) && (all(whole.steps, boundPostOp.roundsExactly) || fitsTable(whole)) {
			op, _ := withOutput(host.Op, result(n).Encoding)
			e.absorb(n, host, op.(opr.Chained), whole)
			return
		}
	}
}

// mayGiveNaN reports whether n's chain could end in a NaN, which a store turns into a number and registers do not.
func mayGiveNaN(n *graph.Node) bool {
	return !all(n.Inputs, isQuantized) || slices.ContainsFunc(chainOf(n).steps, func(s boundPostOp) bool {
		partial := s.Mode == opr.Sqrt || s.Mode == opr.Log || s.Mode == opr.Pow || s.Mode == opr.Div && (s.y != nil || s.Reverse)
		return partial || s.Value != nil && !all(floats(s.Value), func(y float32) bool { return isModerate(y) && (y != 0 || s.Mode != opr.Div) })
	})
}

// rounding returns the steps that take a number to the encoding of n's result, as n does, and back.
func rounding(n *graph.Node) []boundPostOp {
	q := result(n).Encoding
	division := withScalar(opr.Div, q.Scale)
	if is[opr.Convolver](n) {
		division = withScalar(opr.Mul, 1/q.Scale)
	}
	return []boundPostOp{division, unary(opr.Round), clamp(stepRange(q)), withScalar(opr.Mul, q.Scale)}
}

// fitsTable reports whether c is a function of one byte, which costs a look-up however long it is.
func fitsTable(c chain) bool {
	return isQuantized(c.x) && all(c.steps, func(s boundPostOp) bool {
		_, isScalar := s.scalar()
		return isScalar || !s.Mode.IsBinary() || s.y == c.x
	})
}
