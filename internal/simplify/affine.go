package simplify

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// isPlainFloat reports whether n has a chain that touches no quantized value,
// so that its steps may be regrouped although they then round differently.
func isPlainFloat(n *graph.Node) bool {
	return is[opr.Chained](n) && isFloat32(result(n)) && all(n.Inputs, isFloat32)
}

// mergeAffineSteps multiplies by reciprocals, merges like steps with constants, and recognizes hard-sigmoid.
func mergeAffineSteps(e *editor, n *graph.Node) {
	if !isPlainFloat(n) {
		return
	}
	c := chainOf(n)
	short := chain{x: c.x}
	for _, s := range c.steps {
		if s.Mode == opr.Div && s.Value != nil && !s.Reverse {
			if reciprocal := evaluate(opr.ElemwiseOf(opr.Div), scalar(1), s.Value); all(floats(reciprocal), isNormal) {
				s.Mode, s.Value = opr.Mul, reciprocal
			}
		}
		for len(short.steps) > 0 {
			last := len(short.steps) - 1
			both, ok := combined(short.steps[last], s)
			if !ok {
				break
			}
			short.steps, s = short.steps[:last], both
		}
		for _, s := range respelled(s, nil) {
			short.steps = appendClamping(short.steps, s)
		}
	}
	e.rechain(n, short)
}

// isNormal reports whether x has all its bits of precision.
func isNormal(x float32) bool { return finite(x) && max(x, -x) >= 0x1p-126 }

// combined returns the one step that does what two do.
func combined(first, second boundPostOp) (boundPostOp, bool) {
	if first.Mode == second.Mode && (first.Mode == opr.Add || first.Mode == opr.Mul) && first.Value != nil && second.Value != nil {
		value := evaluate(opr.ElemwiseOf(first.Mode), first.Value, second.Value)
		small := len(value.Data) <= max(len(first.Value.Data), len(second.Value.Data))
		accurate := first.Mode == opr.Add && all(floats(value), finite) || all(floats(value), isNormal)
		return boundPostOp{PostOp: opr.PostOp{Mode: first.Mode, Value: value}}, small && accurate
	}
	return hardSigmoid(first, second)
}

// hardSigmoid builds one up from its end: a clamp that is scaled to 0..1, and the scales and shifts before it.
func hardSigmoid(first, second boundPostOp) (boundPostOp, bool) {
	sigmoid := func(alpha, beta float32) (boundPostOp, bool) {
		return boundPostOp{PostOp: opr.PostOp{Mode: opr.HardSigmoid, Alpha: alpha, Beta: beta}}, finite(alpha) && finite(beta)
	}
	if k, ok := second.scalar(); ok && second.Mode == opr.Mul {
		if low, high, clamps := first.Bounds(); clamps && low == 0 && high > 0 && near(float64(high*k), 1) {
			return sigmoid(k, 0)
		}
	}
	if low, high, clamps := second.Bounds(); clamps && low == 0 && high == 1 {
		second, _ = sigmoid(1, 0)
	}
	switch k, ok := first.scalar(); {
	case ok && second.Mode == opr.HardSigmoid && first.Mode == opr.Mul:
		return sigmoid(second.Alpha*k, second.Beta)
	case ok && second.Mode == opr.HardSigmoid && first.Mode == opr.Add:
		return sigmoid(second.Alpha, float32(second.Alpha*k)+second.Beta)
	default:
		return boundPostOp{}, false
	}
}
