package simplify

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// inlineOperands puts a chain's operands in the form that kernels and later passes count on:
// the full-size one first, constants in their steps, nothing repeated that could broadcast,
// and all of the result's rank, except that a single constant is a scalar.
func inlineOperands(e *editor, n *graph.Node) {
	if !isRealChained(n) {
		return
	}
	c, shape := chain.Of(n), result(n).Shape
	spans := true // the result has its shape whatever the steps' operands are
	if chain.IsElementwise(n) {
		if other, ok := c.Swapped(); ok && leadership(other.X, shape) > leadership(c.X, shape) && canLead(n, other.X) {
			c = other
		}
		c.X = e.raise(c.X, len(shape))
		spans = c.X.Shape.Equal(shape)
	}
	for i := range c.Steps {
		s := &c.Steps[i]
		if s.Y != nil && !s.Extend {
			if spans && chain.Is[opr.Broadcast](s.Y.Producer) {
				s.Y = source(s.Y)
			}
			if constant, ok := chain.As[opr.Constant](s.Y.Producer); ok {
				s.Y, s.Value = nil, inFloat32(constant.Value)
			} else {
				s.Y = e.raise(s.Y, len(shape))
			}
		}
		if s.Value != nil {
			s.Value = fitted(s.Value, len(shape), spans)
		}
	}
	e.rechain(n, c)
}

// leadership ranks v as the first operand of a chain with a result of that shape.
func leadership(v *graph.Value, shape formats.Shape) int {
	score := 0
	if v.Shape.Size() == shape.Size() && !chain.Is[opr.Broadcast](v.Producer) {
		score += 2
	}
	if !isConstant(v) {
		score++
	}
	return score
}

// canLead allows for an Elemwise taking its element type from its first operand.
func canLead(n *graph.Node, v *graph.Value) bool {
	return isFloat32(v) || chain.Is[opr.ElemwiseMultiType](n)
}

func (e *editor) raise(v *graph.Value, rank int) *graph.Value {
	if len(v.Shape) == rank {
		return v
	}
	return e.reshape(v, raised(v.Shape, rank)...)
}

func inFloat32(t *graph.Tensor) *graph.Tensor {
	if t.DType == formats.Float32 {
		return t
	}
	return evaluate(opr.TypeCvt{}, t)
}

func fitted(t *graph.Tensor, rank int, mayShrink bool) *graph.Tensor {
	if mayShrink {
		t = compact(t)
	}
	if t.Shape.Size() == 1 {
		rank = 0
	}
	switch {
	case len(t.Shape) == rank:
		return t
	case rank == 0:
		return reshaped(t)
	default:
		return reshaped(t, raised(t.Shape, rank)...)
	}
}
