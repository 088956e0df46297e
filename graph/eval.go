package graph

import (
	"context"
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/suggest"
)

// Eval runs n on the reference evaluator. It reads each input through the index map of its
// format and writes each output in the format of its value, so it can run any plan.
func (n *Node) Eval(in []*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	return n.EvalContext(context.Background(), in)
}

// EvalContext is [Node.Eval] for a node that may loop. It gives up, with ctx's error, once ctx is done.
func (n *Node) EvalContext(ctx context.Context, in []*Tensor) (_ []*Tensor, err error) {
	defer panics.Catch(&err)
	if len(in) != len(n.Inputs) {
		return nil, n.Errorf("got %d inputs, want %d", len(in), len(n.Inputs))
	}
	logical := make([]*Tensor, len(in))
	for i, t := range in {
		var err error
		if logical[i], err = n.Inputs[i].adopt(t, formats.NCHW); err != nil {
			return nil, n.Errorf("input %q: %w", n.Inputs[i].Name, err)
		}
		logical[i] = logical[i].storedAs(t.widened().DType)
	}
	out, err := n.evaluate(ctx, logical)
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	for i, v := range n.Outputs {
		out[i] = out[i].storedAs(v.DType).To(v.Format)
	}
	return out, nil
}

// Accepts checks that t has v's element type and shape, and a buffer to match.
// It may be in any format, and need not repeat v's scale and zero point. A dynamic value takes any shape.
func (v *Value) Accepts(t *Tensor) (err error) {
	defer panics.Catch(&err)
	switch {
	case t == nil:
		return fmt.Errorf("it is missing: want %v %v", v.DType, v.Shape)
	case t.DType != v.DType || !v.Dynamic && !t.Shape.Equal(v.Shape):
		return fmt.Errorf("it is %v %v, want %v %v%s", t.DType, t.Shape, v.DType, v.Shape, suggest.Axes(t.Shape, v.Shape.Equal))
	}
	return t.Validate()
}

// adopt returns t with v's encoding, in format f.
func (v *Value) adopt(t *Tensor, f formats.Format) (*Tensor, error) {
	if err := v.Accepts(t); err != nil {
		return nil, err
	}
	return (&Tensor{Type: v.Reshaped(t.Shape...).In(t.Format), Data: t.Data}).To(f), nil
}

// Eval runs g on the reference evaluator: plain code, in any format, and slow.
// Inputs and outputs are keyed by port name. If observe is not nil, it sees every node's results.
func (g *Graph) Eval(ctx context.Context, inputs map[string]*Tensor, observe func(*Value, *Tensor)) (_ map[string]*Tensor, err error) {
	defer panics.Catch(&err)
	if err := g.Verify(); err != nil {
		return nil, err
	}
	live := map[*Value]*Tensor{}
	for _, port := range g.Inputs {
		t, err := port.Value.adopt(inputs[port.Name], port.Value.Format)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		live[port.Value] = t
	}
	uses := g.Uses()
	for _, n := range g.Nodes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		out, err := n.EvalContext(ctx, lists.Lookup(live, n.Inputs))
		if err != nil {
			return nil, err
		}
		for _, v := range n.Inputs {
			readers := uses[v]
			if readers[len(readers)-1] == n {
				delete(live, v)
			}
		}
		for i, v := range n.Outputs {
			live[v] = out[i]
			if observe != nil {
				observe(v, out[i])
			}
		}
	}
	outputs := make(map[string]*Tensor, len(g.Outputs))
	for _, port := range g.Outputs {
		outputs[port.Name] = live[port.Value]
	}
	return outputs, nil
}
