// Package chain takes the post-ops out of a node and puts them into another, for simplification and fusion.
package chain

import (
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// A Chain is the first input of a node, and the steps that follow the operator's own work.
type Chain struct {
	X     *graph.Value
	Steps []Step
}

// New returns the chain of those steps on x.
func New(x *graph.Value, steps ...Step) Chain { return Chain{x, steps} }

// Of returns a copy of n's chain, which has no steps unless n is an opr.Chained.
func Of(n *graph.Node) Chain {
	c := Chain{X: n.Inputs[0]}
	if op, ok := n.Op.(opr.Chained); ok {
		c.Steps = make([]Step, len(op.Chain()))
		for i, p := range op.Chain() {
			c.Steps[i].PostOp = p
			if p.Input > 0 {
				c.Steps[i].Y = n.Inputs[p.Input]
			}
		}
	}
	return c
}

// Then returns c with more steps.
func (c Chain) Then(steps ...Step) Chain { return Chain{c.X, slices.Concat(c.Steps, steps)} }

// Swapped returns an elementwise chain that starts from the other operand of its first step.
func (c Chain) Swapped() (Chain, bool) {
	if len(c.Steps) == 0 || c.Steps[0].Y == nil || c.Steps[0].Extend {
		return Chain{}, false
	}
	first := c.Steps[0]
	x := first.Y
	first.Y, first.Reverse = c.X, !first.Reverse && !first.Commutes()
	return New(x, first).Then(c.Steps[1:]...), true
}

// Operands returns the distinct inputs of the steps.
func (c Chain) Operands() []*graph.Value {
	var values []*graph.Value
	for _, s := range c.Steps {
		if s.Y != nil && !slices.Contains(values, s.Y) {
			values = append(values, s.Y)
		}
	}
	return values
}

// Bind returns op with c as its chain, and the inputs that it takes.
func (c Chain) Bind(op opr.Chained) (graph.Op, []*graph.Value) {
	operands := c.Operands()
	post := slices.Grow([]opr.PostOp(nil), len(c.Steps))
	for _, s := range c.Steps {
		s.Input = slices.Index(operands, s.Y) + 1
		post = append(post, s.PostOp)
	}
	if len(post) > 0 || len(op.Chain()) > 0 { // or a bare Convolution would become a ConvBias
		op = op.WithChain(post)
	}
	return op, append([]*graph.Value{c.X}, operands...)
}

const (
	// MaxSteps bounds the code of an epilogue, which is repeated for every register of a tile.
	MaxSteps = 16
	// With fewer channels, most lanes of a costly step would be padding.
	minCostlyChannels = 4
)

// Fits reports whether the kernels of host's operator can apply c.
func (c Chain) Fits(host *graph.Node) bool {
	_, convolves := host.Op.(opr.Convolver)
	operands, length := task.MaxWindowOperands, len(c.Steps)
	if IsElementwise(host) {
		operands = task.MaxOperands
	}
	if convolves && c.X.IsQuantized() { // fusion changes how many of these there are
		length = len(slices.DeleteFunc(slices.Clone(c.Steps), Step.Scales))
	}
	if length > MaxSteps || len(c.Operands()) > operands {
		return false
	}
	shape := host.Outputs[0].Shape
	return !convolves || !slices.ContainsFunc(c.Steps, func(s Step) bool {
		affordable := s.RoundsExactly() || s.Mode != opr.Pow && !c.X.IsQuantized() && shape[formats.C] >= minCostlyChannels
		return !affordable || !s.PerChannel() || s.Y != nil && !s.Extend && !s.Y.Shape.Equal(shape)
	})
}

var builtinPackage = reflect.TypeFor[opr.Constant]().PkgPath()

// IsBuiltin is false even for an operator that embeds one of opr's, since it may mean anything,
// and for a dynamic node, since its shapes are not yet known.
func IsBuiltin(n *graph.Node) bool {
	return reflect.TypeOf(n.Op).PkgPath() == builtinPackage && !n.IsDynamic()
}

// As returns n's operator if it is a built-in T. A nil node, as at a port, has none.
func As[T graph.Op](n *graph.Node) (op T, ok bool) {
	if n != nil {
		op, ok = n.Op.(T)
	}
	return op, ok && IsBuiltin(n)
}

// Is reports whether n's operator is a built-in T.
func Is[T graph.Op](n *graph.Node) bool {
	_, ok := As[T](n)
	return ok
}

// IsElementwise reports whether n is nothing but a chain.
func IsElementwise(n *graph.Node) bool { return Is[opr.Elemwise](n) || Is[opr.ElemwiseMultiType](n) }

// WithConv returns a convolution of op's kind with other attributes.
func WithConv(op graph.Op, c opr.Conv) opr.Convolver {
	_, bare := op.(opr.Convolution)
	if bare && c.Bias == nil && len(c.Post) == 0 {
		return opr.Convolution{Conv: c}
	}
	return op.(opr.Convolver).WithCommon(c)
}
