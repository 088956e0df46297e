package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// findHardSigmoid names a ramp from 0 to 1 that is centred on zero: a clamp with a shift and a
// scale before it, or the scale after it.
//
//	relu6(x + 3) / 6,  clip(0.2*x + 0.5, 0, 1)  =>  hard_sigmoid(x)
func findHardSigmoid(e *editor, n *graph.Node) {
	if !is[opr.Chained](n) || !isFloat32(result(n)) || !all(n.Inputs, isFloat32) {
		return
	}
	const length = 3
	c := chainOf(n)
	for i := 0; i+length <= len(c.steps); i++ {
		if s, ok := hardSigmoid(c.steps[i : i+length]); ok {
			c.steps = slices.Replace(c.steps, i, i+length, s)
		}
	}
	e.rechain(n, c)
}

func hardSigmoid(steps []boundPostOp) (boundPostOp, bool) {
	slope, shift, top := 1.0, 0.0, 0.0 // top is 0 until the clamp
	for _, s := range steps {
		y, single := s.scalar()
		k, scales := s.factor()
		low, high, clamps := s.Bounds()
		switch {
		case scales && k > 0:
			slope, shift, top = slope*k, shift*k, top*k
		case single && s.Mode == opr.Add && shift == 0 && top == 0:
			shift = float64(y)
		case clamps && low == 0 && high > 0 && top == 0:
			top = float64(high)
		default:
			return boundPostOp{}, false
		}
	}
	ramp := opr.PostOp{Mode: opr.HardSigmoid, Alpha: float32(slope), Beta: 0.5}
	return boundPostOp{PostOp: ramp}, near(top, 1) && near(shift, 0.5) && isModerate(ramp.Alpha) && isModerate(1/ramp.Alpha)
}
