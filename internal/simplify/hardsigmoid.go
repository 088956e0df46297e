package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// findHardSigmoid names a ramp from 0 to 1 that is centred on zero: a clamp with a shift and a
// scale before it, or the scale after it.
//
//	relu6(x + 3) / 6,  clip(0.2*x + 0.5, 0, 1)  =>  hard_sigmoid(x)
func findHardSigmoid(e *editor, n *graph.Node) {
	if !chain.Is[opr.Chained](n) || !isFloat32(result(n)) || !all(n.Inputs, isFloat32) {
		return
	}
	const length = 3
	c := chain.Of(n)
	if chain.Is[opr.Elemwise](n) && len(c.Steps) < length {
		whole := e.stepsTo(c.X, length-len(c.Steps), func(chain.Step) bool { return true }).Then(c.Steps...)
		if _, ok := hardSigmoid(whole.Steps); ok && len(whole.Steps) == length {
			c = whole
		}
	}
	for i := 0; i+length <= len(c.Steps); i++ {
		if s, ok := hardSigmoid(c.Steps[i : i+length]); ok {
			c.Steps = slices.Replace(c.Steps, i, i+length, s)
		}
	}
	e.rechain(n, c)
}

func hardSigmoid(steps []chain.Step) (chain.Step, bool) {
	slope, shift, top := 1.0, 0.0, 0.0 // top is 0 until the clamp
	for _, s := range steps {
		y, single := s.Scalar()
		k, scales := s.Factor()
		low, high, clamps := s.Bounds()
		switch {
		case scales && k > 0:
			slope, shift, top = slope*k, shift*k, top*k
		case single && s.Mode == opr.Add && shift == 0 && top == 0:
			shift = float64(y)
		case clamps && low == 0 && high > 0 && top == 0:
			top = float64(high)
		default:
			return chain.Step{}, false
		}
	}
	ramp := opr.PostOp{Mode: opr.HardSigmoid, Alpha: float32(slope), Beta: 0.5}
	return chain.Step{PostOp: ramp}, near(top, 1) && near(shift, 0.5) && isModerate(ramp.Alpha) && isModerate(1/ramp.Alpha)
}
