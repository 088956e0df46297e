package export

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// standard writes n as standard operators on tensors in the order of axes that its plan gives them.
func (s *scope) standard(n *graph.Node, in []*tensor) []*tensor {
	if len(n.Outputs) == 0 {
		bail.Errorf("it has no result")
	}
	out := n.Outputs[0].Type
	switch op := n.Op.(type) {
	case opr.Constant:
		return list(s.hold(op.Value, out.Format, s.stem))
	case opr.If, opr.While:
		return s.control(op, in, graph.Types(n.Outputs))
	case opr.Relayout:
		return list(s.convert(in[0], n.Inputs[0].Type, out))
	case opr.Reshape: // its layout rule allows only formats in which no element moves
		return list(s.reshape(in[0], physicalShape(out)...))
	}
	order, plain := axes.Of(out)
	orders := make([]axes.Order, len(in))
	for i, v := range n.Inputs {
		var ok bool
		orders[i], ok = axes.Of(v.Type)
		plain = plain && ok
	}
	if transpose, ok := n.Op.(opr.Transpose); ok && plain {
		return list(s.transpose(in[0], orders[0].To(order.Pick(transpose.Perm))))
	}
	if !plain || order.IsRowMajor() || len(n.Outputs) > 1 || !axes.Takes(n.Op, order, graph.Types(n.Inputs), out) {
		return s.logical(n, in)
	}
	c := &call{scope: s, order: order, outs: []graph.Type{out.Reshaped(order.Pick(out.Shape)...)}}
	for i, v := range n.Inputs {
		// An operand that broadcasts may have a lower rank, or lie in another order.
		x := in[i]
		if v.Shape.Size() != 1 || i == 0 {
			x = s.transpose(s.reshape(x, axes.Raise(x.shape, len(order))...), orders[i].Raised(len(order)).To(order))
		}
		c.in, c.types = append(c.in, x), append(c.types, v.Reshaped(x.shape...))
	}
	op := n.Op
	if permutable, ok := op.(opr.Permutable); ok {
		op = permutable.Permuted(order)
	}
	return c.write(op)
}

// logical writes n on tensors in their logical shapes, between the conversions that its formats need.
func (s *scope) logical(n *graph.Node, in []*tensor) []*tensor {
	c := &call{scope: s, types: graph.Types(n.Inputs), outs: graph.Types(n.Outputs), order: identity(len(n.Outputs[0].Shape))}
	for i, t := range c.types {
		c.in = append(c.in, s.unpack(in[i], t))
	}
	results := c.write(n.Op)
	packed := make([]*tensor, len(results))
	for i, t := range c.outs {
		packed[i] = results[i]
		if !t.Dynamic {
			packed[i] = s.pack(results[i], t)
		}
	}
	return packed
}
