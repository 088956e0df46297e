package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/opr"
)

// A step is a post-op that holds its input itself rather than by index, so it can move between nodes.
type boundPostOp struct {
	opr.PostOp
	y *graph.Value
}

// A chain is the first input of an opr.Chained, and the steps that follow the operator's own work.
type chain struct {
	x     *graph.Value
	steps []boundPostOp
}

func unary(m opr.Mode) boundPostOp { return boundPostOp{PostOp: opr.Activation(m)} }

func withScalar(m opr.Mode, y float32) boundPostOp {
	return boundPostOp{PostOp: opr.PostOp{Mode: m, Value: scalar(y)}}
}

func withInput(m opr.Mode, y *graph.Value) boundPostOp { return boundPostOp{opr.PostOp{Mode: m}, y} }

// clamp returns the plainest step that clamps to a range.
func clamp(low, high float32) boundPostOp {
	switch {
	case low == 0 && high == infinity:
		return unary(opr.ReLU)
	case low == 0 && high == 6:
		return unary(opr.ReLU6)
	default:
		return boundPostOp{PostOp: opr.PostOp{Mode: opr.Clip, Alpha: low, Beta: high}}
	}
}

// scalar returns the step's constant operand, if that is one number.
func (s boundPostOp) scalar() (float32, bool) {
	if s.Value == nil || len(s.Value.Shape) > 0 {
		return 0, false
	}
	return floats(s.Value)[0], true
}

// factor returns the number that the step multiplies by, or the reciprocal of the one that it divides by.
func (s boundPostOp) factor() (float64, bool) {
	y, single := s.scalar()
	if s.Mode == opr.Div && !s.Reverse {
		return 1 / float64(y), single
	}
	return float64(y), single && s.Mode == opr.Mul
}

func (s boundPostOp) commutes() bool {
	return s.Mode == opr.Add || s.Mode == opr.Mul || s.Mode == opr.Min || s.Mode == opr.Max
}

// perChannel reports whether a step on an image has no constant that varies but along C.
func (s boundPostOp) perChannel() bool {
	return s.Value == nil || s.Value.Shape.Size() == raised(s.Value.Shape, 4)[formats.C]
}

func (s boundPostOp) roundsExactly() bool { return lower.RoundsExactly(s.Mode) }

// chainOf returns a copy of the chain of n, which must be an opr.Chained.
func chainOf(n *graph.Node) chain {
	post := n.Op.(opr.Chained).Chain()
	c := chain{n.Inputs[0], make([]boundPostOp, len(post))}
	for i, p := range post {
		if c.steps[i].PostOp = p; p.Input > 0 {
			c.steps[i].y = n.Inputs[p.Input]
		}
	}
	return c
}

// floatChain returns the chain of an Elemwise that has only float32 operands.
func floatChain(n *graph.Node) (chain, bool) {
	if !is[opr.Elemwise](n) || !all(n.Inputs, isFloat32) {
		return chain{}, false
	}
	return chainOf(n), true
}

// singleStep returns the operands of a float32 Elemwise that does one thing.
func singleStep(n *graph.Node) (x *graph.Value, s boundPostOp, ok bool) {
	if c, ok := floatChain(n); ok && len(c.steps) == 1 && !c.steps[0].Extend {
		return c.x, c.steps[0], true
	}
	return nil, boundPostOp{}, false
}

// eitherWay returns both orders of the two values that n adds or multiplies, if that is all it does.
func eitherWay(n *graph.Node, m opr.Mode) [][2]*graph.Value {
	if x, s, ok := singleStep(n); ok && s.Mode == m && s.y != nil {
		return [][2]*graph.Value{{x, s.y}, {s.y, x}}
	}
	return nil
}

func isFloat32(v *graph.Value) bool { return v.DType == formats.Float32 }

func isQuantized(v *graph.Value) bool { return v.IsQuantized() && v.DType.IsByte() }

// isRealChained reports whether n has a chain that works in float32.
func isRealChained(n *graph.Node) bool {
	return is[opr.Chained](n) && (isFloat32(result(n)) || isQuantized(result(n)))
}

func isElementwise(n *graph.Node) bool { return is[opr.Elemwise](n) || is[opr.ElemwiseMultiType](n) }

func (c chain) then(steps ...boundPostOp) chain { return chain{c.x, slices.Concat(c.steps, steps)} }

// swapped returns an elementwise chain that starts from the other operand of its first step.
func (c chain) swapped() (chain, bool) {
	if len(c.steps) == 0 || c.steps[0].y == nil || c.steps[0].Extend {
		return chain{}, false
	}
	first := c.steps[0]
	x := first.y
	first.y, first.Reverse = c.x, !first.Reverse && !first.commutes()
	return chain{x, []boundPostOp{first}}.then(c.steps[1:]...), true
}

// operands returns the distinct inputs of the steps.
func (c chain) operands() []*graph.Value {
	var values []*graph.Value
	for _, s := range c.steps {
		if s.y != nil && !slices.Contains(values, s.y) {
			values = append(values, s.y)
		}
	}
	return values
}

// bind returns op with c as its chain, and the inputs that it takes.
func (c chain) bind(op opr.Chained) (graph.Op, []*graph.Value) {
	operands := c.operands()
	post := slices.Grow([]opr.PostOp(nil), len(c.steps))
	for _, s := range c.steps {
		s.Input = slices.Index(operands, s.y) + 1
		post = append(post, s.PostOp)
	}
	if len(post) > 0 || len(op.Chain()) > 0 { // or a bare Convolution would become a ConvBias
		op = op.WithChain(post)
	}
	return op, append([]*graph.Value{c.x}, operands...)
}

func (e *editor) addChain(stem string, op opr.Chained, c chain) *graph.Value {
	bound, inputs := c.bind(op)
	return e.add(stem, bound, inputs...)
}

func (e *editor) setChain(n *graph.Node, op opr.Chained, c chain) {
	bound, inputs := c.bind(op)
	e.set(n, bound, inputs...)
}

// rechain gives n's own operator another chain, if it differs.
func (e *editor) rechain(n *graph.Node, c chain) {
	op := n.Op.(opr.Chained)
	unchanged := c.x == n.Inputs[0] && slices.EqualFunc(c.steps, op.Chain(), func(s boundPostOp, p opr.PostOp) bool {
		return s.PostOp == p && (s.y == nil || s.y == n.Inputs[p.Input])
	})
	if !unchanged {
		e.setChain(n, op, c)
	}
}
