package simplify

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// tidySteps gives each step its cheapest spelling that gives the same result, and merges clamps.
func tidySteps(e *editor, n *graph.Node) {
	if !isRealChained(n) {
		return
	}
	c := chainOf(n)
	tidy := chain{c.x, make([]boundPostOp, 0, len(c.steps))}
	for _, s := range c.steps {
		var x *graph.Value // the step's first operand, if that is a value of the graph
		if len(tidy.steps) == 0 && is[opr.Elemwise](n) {
			x = c.x
		}
		// Adding 0 only turns -0 into 0, and a sum's zero may have either sign.
		y, single := s.scalar()
		if single && y == 0 && s.Mode == opr.Add && len(tidy.steps) == 0 && (is[opr.Convolver](n) || is[opr.Normalize](n)) {
			continue
		}
		for _, s := range e.respelled(s, x) {
			tidy.steps = appendClamping(tidy.steps, s)
		}
	}
	e.rechain(n, tidy)
}

func (e *editor) respelled(s boundPostOp, x *graph.Value) []boundPostOp {
	if s.commutes() {
		s.Reverse = false
	}
	if s.Mode == opr.Sub && s.Value != nil && !s.Reverse {
		s.Mode, s.Value = opr.Add, e.derive("negated", func() *graph.Tensor { return evaluate(opr.ElemwiseOf(opr.Neg), s.Value) }, s.Value)
	}
	if s.Mode == opr.Div && s.Value != nil && !s.Reverse && all(floats(s.Value), hasExactReciprocal) {
		s.Mode, s.Value = opr.Mul, e.derive("inverted", func() *graph.Tensor { return evaluate(opr.ElemwiseOf(opr.Div), scalar(1), s.Value) }, s.Value)
	}
	if s.Mode == opr.Identity {
		return nil
	}
	y, ok := s.scalar()
	minusZero := y == 0 && math.Signbit(float64(y))
	switch {
	case !ok || s.Reverse || !finite(y):
	case s.Mode == opr.Add && minusZero, s.Mode == opr.Mul && y == 1:
		return nil
	case s.Mode == opr.Max && !minusZero:
		s = clamp(y, infinity)
	case s.Mode == opr.Min:
		s = clamp(-infinity, y)
	case s.Mode == opr.PReLU:
		s = boundPostOp{PostOp: opr.PostOp{Mode: opr.LeakyReLU, Alpha: y}}
	case s.Mode == opr.Pow:
		return power(s, y, x)
	}
	return []boundPostOp{s}
}

// hasExactReciprocal reports whether y is a power of two, and it and its reciprocal are normal numbers.
func hasExactReciprocal(y float32) bool {
	fraction, exponent := math.Frexp(math.Abs(float64(y)))
	return fraction == 0.5 && exponent > -126 && exponent < 128
}

// power keeps an exponent of 0.5, since a square root differs from it at -Inf and -0.
func power(pow boundPostOp, exponent float32, x *graph.Value) []boundPostOp {
	reciprocal := withScalar(opr.Div, 1)
	reciprocal.Reverse = true
	switch {
	case exponent == 1:
		return nil
	case exponent == -1:
		return []boundPostOp{reciprocal}
	case x != nil && (exponent == 2 || exponent == 3 || exponent == 4):
		return slices.Repeat([]boundPostOp{withInput(opr.Mul, x)}, int(exponent)-1)
	default:
		return []boundPostOp{pow}
	}
}

// appendClamping appends s, or merges it into the last step if both clamp.
func appendClamping(steps []boundPostOp, s boundPostOp) []boundPostOp {
	low, high, clamps := s.Bounds()
	if !clamps {
		return append(steps, s)
	}
	if last := len(steps) - 1; last >= 0 {
		if innerLow, innerHigh, ok := steps[last].Bounds(); ok {
			steps, low, high = steps[:last], min(max(min(innerLow, innerHigh), low), high), min(max(innerHigh, low), high)
		}
	}
	if low == -infinity && high == infinity {
		return steps
	}
	return append(steps, clamp(low, high))
}
