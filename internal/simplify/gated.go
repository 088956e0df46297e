package simplify

import (
	"math"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// findGatedActivations recognizes x times a gate on x: SiLU, hard-swish, GELU and Mish.
// It works out a formula for each piece, so the order and grouping of the factors do not matter.
func findGatedActivations(e *editor) {
	formulas := map[*graph.Value]formula{}
	// A value that is read twice starts a formula, so all the pieces of a match die with it.
	formulaOf := func(v *graph.Value) formula {
		if f, ok := formulas[v]; ok && e.sole(v) {
			return f
		}
		return formula{x: v, outer: cubic{0, 1}}
	}
	sharp := thresholded(e.g)
	e.sweep(func(e *editor, n *graph.Node) {
		c, ok := floatChain(n)
		if !ok || !c.X.Shape.Equal(result(n).Shape) {
			return
		}
		f := formulaOf(c.X)
		for _, s := range c.Steps {
			y, isScalar := s.Scalar()
			switch {
			case s.Y != nil:
				f, ok = f.combine(s, formulaOf(s.Y))
			case isScalar && max(y, -y) > maxCoefficient:
				ok = false
			case isScalar:
				f, ok = f.combine(s, formula{x: f.x, outer: cubic{float64(y)}})
			default:
				f, ok = f.apply(s)
			}
			if !ok {
				return
			}
		}
		formulas[result(n)] = f
		// Of these only hard-swish can be spelled in exact steps.
		if steps, ok := f.activation(); ok && (steps[0].Mode != opr.HardSwish || !sharp[result(n)]) {
			e.setChain(n, opr.Elemwise{}, chain.New(f.x, steps...))
		}
	})
}

// maxCoefficient is more than any activation has. A larger constant is there to round, or to overflow.
const maxCoefficient = 256

// A cubic holds the coefficients of a polynomial, the constant first.
type cubic [4]float64

func (p cubic) scaled(k float64) cubic { return cubic{}.plus(k, p) }

// plus returns p + k*q.
func (p cubic) plus(k float64, q cubic) cubic {
	for i := range p {
		p[i] += k * q[i]
	}
	return p
}

func (p cubic) times(q cubic) (product cubic, ok bool) {
	for i, a := range p {
		for j, b := range q {
			if i+j < len(product) {
				product[i+j] += a * b
			} else if a*b != 0 {
				return cubic{}, false
			}
		}
	}
	return product, true
}

// over returns p / q, if that is a number.
func (p cubic) over(q cubic) (k float64, ok bool) {
	for i := range q {
		if q[i] != 0 {
			k = p[i] / q[i]
			p[i], q[i] = 0, 0
			return k, p == q.scaled(k)
		}
	}
	return 0, false
}

// A formula is outer(x) * (offset + gate(inner(x))), or just outer(x) if it has no gate.
// The gate Mish stands for tanh(softplus).
type formula struct {
	x            *graph.Value
	outer, inner cubic
	offset       float64
	gate         chain.Step
}

func (f formula) gated() bool { return f.gate.Mode != "" }

// apply returns the formula of a step of one operand on f.
func (f formula) apply(s chain.Step) (formula, bool) {
	_, _, clamps := s.Bounds()
	_, _, clamped := f.gate.Bounds()
	bare := f.outer == cubic{1} && f.offset == 0
	switch {
	case s.Mode.IsBinary():
		return f, false
	case s.Mode == opr.Neg:
		f.outer = f.outer.scaled(-1)
	case !f.gated() && s.Mode == opr.HardSigmoid:
		f.outer, f.inner, f.gate = cubic{1}, cubic{float64(s.Beta)}.plus(float64(s.Alpha), f.outer), chain.Clamp(0, 1)
	case !f.gated() && s.Mode != opr.Mish:
		f.outer, f.inner, f.gate = cubic{1}, f.outer, s
	case bare && clamped && clamps:
		f.gate = appendClamping([]chain.Step{f.gate}, s)[0]
	case bare && f.gate.Mode == opr.Softplus && s.Mode == opr.Tanh:
		f.gate = chain.Unary(opr.Mish)
	case f.outer == cubic{1} && f.offset == 1 && f.gate.Mode == opr.Exp && s.Mode == opr.Log:
		f.offset, f.gate = 0, chain.Unary(opr.Softplus)
	default:
		return f, false
	}
	return f, true
}

// combine returns the formula of a step of two operands on f and g.
func (f formula) combine(s chain.Step, g formula) (_ formula, ok bool) {
	if s.Reverse {
		f, g = g, f
	}
	k, isNumber := g.outer.over(cubic{1})
	switch {
	case f.x != g.x || f.gated() && g.gated():
		return f, false
	case s.Mode == opr.Sub:
		s.Mode, g.outer = opr.Add, g.outer.scaled(-1)
	case s.Mode == opr.Div && isNumber && !g.gated():
		s.Mode, g.outer = opr.Mul, cubic{1 / k}
	}
	if g.gated() {
		f, g = g, f
	}
	switch {
	case s.Mode == opr.Mul:
		f.outer, ok = f.outer.times(g.outer)
	case s.Mode == opr.Add && !f.gated():
		f.outer, ok = f.outer.plus(1, g.outer), true
	case s.Mode == opr.Add:
		var k float64
		k, ok = g.outer.over(f.outer)
		f.offset += k
	}
	return f, ok
}

// activation returns the steps that compute f, if it is a multiple of an activation.
func (f formula) activation() ([]chain.Step, bool) {
	const geluSlope, geluCube = math.Sqrt2 / math.SqrtPi, 0.044715
	k, ok := f.outer.over(cubic{0, 1})
	// The activation of z is z * gain * (offset + gate(inner(z))).
	var want formula
	mode, gain := f.gate.Mode, 1.0
	low, high, clamps := f.gate.Bounds()
	switch {
	case clamps && low < high:
		width := float64(high - low)
		mode, gain = opr.HardSwish, 1/width
		want = formula{offset: -float64(low), inner: cubic{float64(low) + width/2, width / 6}}
	case mode == opr.Sigmoid:
		mode, want = opr.SiLU, formula{inner: cubic{0, 1}}
	case mode == opr.Mish:
		want = formula{inner: cubic{0, 1}}
	case mode == opr.Erf:
		mode, gain, want = opr.GELU, 0.5, formula{offset: 1, inner: cubic{0, 1 / math.Sqrt2}}
	case mode == opr.Tanh:
		mode, gain, want = opr.GELUTanh, 0.5, formula{offset: 1, inner: cubic{0, geluSlope, 0, geluSlope * geluCube}}
	default:
		return nil, false
	}
	scale := f.inner[1] / want.inner[1]
	for i, coefficient := range want.inner {
		ok = ok && near(f.inner[i], coefficient*math.Pow(scale, float64(i)))
	}
	after := k / gain
	if !ok || !near(f.offset, want.offset) || !isModerate(float32(scale)) || !isModerate(float32(1/scale)) || !isModerate(float32(after)) {
		return nil, false
	}
	// The slope goes into the gate, since scaling x itself could overflow.
	step := chain.Unary(mode)
	switch {
	case near(scale, 1):
	case mode == opr.SiLU:
		step.Alpha = float32(scale)
	case mode == opr.HardSwish:
		step.Alpha = float32(scale / 6)
	default:
		return nil, false
	}
	return append([]chain.Step{step}, scaling(after)...), true
}

// near allows for constants that were written to six digits.
func near(got, want float64) bool {
	return math.Abs(got-want) <= 4e-6*math.Abs(want) && finite(float32(want))
}

func scaling(k float64) []chain.Step {
	if near(k, 1) {
		return nil
	}
	return []chain.Step{chain.WithScalar(opr.Mul, float32(k))}
}
