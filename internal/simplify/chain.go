package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// floatChain returns the chain of an Elemwise that has only float32 operands.
func floatChain(n *graph.Node) (chain.Chain, bool) {
	if !chain.Is[opr.Elemwise](n) || !all(n.Inputs, isFloat32) {
		return chain.Chain{}, false
	}
	return chain.Of(n), true
}

// singleStep returns the operands of a float32 Elemwise that does one thing.
func singleStep(n *graph.Node) (x *graph.Value, s chain.Step, ok bool) {
	if c, ok := floatChain(n); ok && len(c.Steps) == 1 && !c.Steps[0].Extend {
		return c.X, c.Steps[0], true
	}
	return nil, chain.Step{}, false
}

// eitherWay returns both orders of the two values that n adds or multiplies, if that is all it does.
func eitherWay(n *graph.Node, m opr.Mode) [][2]*graph.Value {
	if x, s, ok := singleStep(n); ok && s.Mode == m && s.Y != nil {
		return [][2]*graph.Value{{x, s.Y}, {s.Y, x}}
	}
	return nil
}

func isFloat32(v *graph.Value) bool { return v.DType == formats.Float32 }

func isQuantized(v *graph.Value) bool { return v.IsQuantized() && v.DType.IsByte() }

// isRealChained reports whether n has a chain that works in float32.
func isRealChained(n *graph.Node) bool {
	return chain.Is[opr.Chained](n) && (isFloat32(result(n)) || isQuantized(result(n)))
}

func (e *editor) addChain(stem string, op opr.Chained, c chain.Chain) *graph.Value {
	bound, inputs := c.Bind(op)
	return e.add(stem, bound, inputs...)
}

func (e *editor) setChain(n *graph.Node, op opr.Chained, c chain.Chain) {
	bound, inputs := c.Bind(op)
	e.set(n, bound, inputs...)
}

// rechain gives n's own operator another chain, if it differs.
func (e *editor) rechain(n *graph.Node, c chain.Chain) {
	op := n.Op.(opr.Chained)
	unchanged := c.X == n.Inputs[0] && slices.EqualFunc(c.Steps, op.Chain(), func(s chain.Step, p opr.PostOp) bool {
		return s.PostOp == p && (s.Y == nil || s.Y == n.Inputs[p.Input])
	})
	if !unchanged {
		e.setChain(n, op, c)
	}
}

// stepsTo returns the chain that gives v by the longest run of Elemwise nodes which have only constant
// operands, only steps that pass a test, and no other reader. It has at most so many steps.
func (e *editor) stepsTo(v *graph.Value, most int, test func(chain.Step) bool) chain.Chain {
	c := chain.New(v)
	for {
		before, ok := floatChain(c.X.Producer)
		if !ok || !e.sole(c.X) || len(c.X.Producer.Inputs) > 1 || !before.X.Shape.Equal(v.Shape) || !all(before.Steps, test) || len(before.Steps)+len(c.Steps) > most {
			return c
		}
		c = before.Then(c.Steps...)
	}
}

// absorb has the Elemwise n do the work of the node that makes its input, which then dies, and take its name.
func (e *editor) absorb(n *graph.Node) {
	host := n.Inputs[0].Producer
	swapNames(n, host)
	e.setChain(n, host.Op.(opr.Chained), chain.Of(host).Then(chain.Of(n).Steps...))
}
