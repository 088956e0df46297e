package simplify

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// tidySteps gives each step its cheapest spelling that gives the same result, and merges clamps.
func tidySteps(e *editor, n *graph.Node) {
	if !isRealChained(n) {
		return
	}
	c := chain.Of(n)
	tidy := chain.New(c.X, make([]chain.Step, 0, len(c.Steps))...)
	for _, s := range c.Steps {
		var x *graph.Value // the step's first operand, if that is a value of the graph
		if len(tidy.Steps) == 0 && chain.Is[opr.Elemwise](n) {
			x = c.X
		}
		// Adding 0 only turns -0 into 0, and a sum's zero may have either sign.
		y, single := s.Scalar()
		if single && y == 0 && s.Mode == opr.Add && len(tidy.Steps) == 0 && (sums(n) || x != nil && sums(x.Producer) && len(chain.Of(x.Producer).Steps) == 0) {
			continue
		}
		for _, s := range e.respelled(s, x) {
			tidy.Steps = appendClamping(tidy.Steps, s)
		}
	}
	e.rechain(n, tidy)
}

func sums(n *graph.Node) bool { return chain.Is[opr.Convolver](n) || chain.Is[opr.Normalize](n) }

// dropZeroMask has a softmax skip the addition of a mask that is 0 throughout, since it cannot tell -0 from 0.
func dropZeroMask(e *editor, n *graph.Node) {
	if !chain.Is[opr.Softmax](n) {
		return
	}
	x, s, _ := singleStep(n.Inputs[0].Producer)
	y, single := s.Scalar()
	if single && y == 0 && s.Mode == opr.Add {
		e.set(n, n.Op, x)
	}
}

// mergeClamps makes one step of a clamp and of the one that its input ends in.
func mergeClamps(e *editor, n *graph.Node) {
	x, s, ok := singleStep(n)
	_, _, clamps := s.Bounds()
	if !ok || !clamps || !e.sole(x) || !chain.Is[opr.Chained](x.Producer) {
		return
	}
	before := chain.Of(x.Producer).Steps
	if len(before) > 0 && len(appendClamping(before, s)) <= len(before) {
		e.absorb(n)
		tidySteps(e, n)
	}
}

func (e *editor) respelled(s chain.Step, x *graph.Value) []chain.Step {
	if s.Commutes() {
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
	y, ok := s.Scalar()
	minusZero := y == 0 && math.Signbit(float64(y))
	switch {
	case !ok || s.Reverse || !finite(y):
	case s.Mode == opr.Add && minusZero, s.Mode == opr.Mul && y == 1:
		return nil
	case s.Mode == opr.Max && !minusZero:
		s = chain.Clamp(y, infinity)
	case s.Mode == opr.Min:
		s = chain.Clamp(-infinity, y)
	case s.Mode == opr.PReLU:
		s = chain.Step{PostOp: opr.PostOp{Mode: opr.LeakyReLU, Alpha: y}}
	case s.Mode == opr.Pow:
		return power(s, y, x)
	}
	return []chain.Step{s}
}

// hasExactReciprocal reports whether y is a power of two, and it and its reciprocal are normal numbers.
func hasExactReciprocal(y float32) bool {
	fraction, exponent := math.Frexp(math.Abs(float64(y)))
	return fraction == 0.5 && exponent > -126 && exponent < 128
}

// power keeps an exponent of 0.5, since a square root differs from it at -Inf and -0.
func power(pow chain.Step, exponent float32, x *graph.Value) []chain.Step {
	reciprocal := chain.WithScalar(opr.Div, 1)
	reciprocal.Reverse = true
	switch {
	case exponent == 1:
		return nil
	case exponent == -1:
		return []chain.Step{reciprocal}
	case x != nil && (exponent == 2 || exponent == 3 || exponent == 4):
		return slices.Repeat([]chain.Step{chain.WithInput(opr.Mul, x)}, int(exponent)-1)
	default:
		return []chain.Step{pow}
	}
}

// appendClamping appends s, or merges it into the last step if both clamp.
func appendClamping(steps []chain.Step, s chain.Step) []chain.Step {
	low, high, clamps := s.Bounds()
	if !clamps {
		return append(steps, s)
	}
	last := len(steps) - 1
	if last >= 0 {
		if innerLow, innerHigh, ok := steps[last].Bounds(); ok {
			steps, low, high = steps[:last], min(max(min(innerLow, innerHigh), low), high), min(max(innerHigh, low), high)
		}
	}
	if low == -infinity && high == infinity {
		return steps
	}
	return append(steps, chain.Clamp(low, high))
}
