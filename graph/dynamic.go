package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// IsDynamic reports whether n's shapes are known only when it runs. That is so for an operator
// whose results' shapes depend on values, and for every node that reads a dynamic value.
func (n *Node) IsDynamic() bool {
	return slices.ContainsFunc(n.Outputs, func(v *Value) bool { return v.Dynamic })
}

func isDynamic(t Type) bool { return t.Dynamic }

// inferDynamic returns what can be said before a run of op's outputs, given some dynamic inputs.
// It tries two sizes for their open extents, and an extent of an output is open if it differs.
func inferDynamic(op Op, in []Type) (out []Type, err error) {
	if _, ok := op.(Control); ok {
		return nil, errors.New("it cannot read a value whose shape depends on values")
	}
	trial := func(extent int) ([]Type, error) {
		fixed := slices.Clone(in)
		for i, t := range in {
			fixed[i].Shape, fixed[i].Dynamic = slices.Clone(t.Shape), false
			for axis := range t.Shape {
				if t.Dynamic && t.Shape[axis] == 0 {
					fixed[i].Shape[axis] = extent
				}
			}
		}
		return op.Infer(fixed)
	}
	const some = 1 << 10
	out, err = trial(some)
	other, otherErr := trial(2 * some)
	if err != nil || otherErr != nil {
		if out, err = trial(1); err != nil { // an open extent may broadcast against a fixed one
			return nil, err
		}
		other = make([]Type, len(out))
	}
	for i := range out {
		out[i].Shape, out[i].Dynamic = slices.Clone(out[i].Shape), true
		for axis, extent := range out[i].Shape {
			if axis >= len(other[i].Shape) || other[i].Shape[axis] != extent {
				out[i].Shape[axis] = 0
			}
		}
	}
	return out, nil
}

// evaluate runs n's operator on row-major tensors.
func (n *Node) evaluate(ctx context.Context, in []*Tensor) ([]*Tensor, error) {
	types := widenedTypes(n.Outputs)
	if n.IsDynamic() {
		var err error
		if types, err = n.InferAt(in); err != nil {
			return nil, err
		}
	}
	switch op := n.Op.(type) {
	case Control:
		out, err := op.EvalBodies(ctx, in)
		return out, cmp.Or(err, n.checkResults(out))
	case DynamicEvaluator:
		out, err := op.EvalDynamic(in)
		return out, cmp.Or(err, n.checkResults(out))
	case Evaluator:
		out := lists.Map(types, func(t Type) *Tensor { return NewTensor(t.In(formats.NCHW)) })
		return out, op.Eval(in, out)
	}
	return nil, errors.New("the operator has no reference evaluation")
}

// checkResults checks what a DynamicEvaluator has returned for n.
func (n *Node) checkResults(out []*Tensor) error {
	if len(out) != len(n.Outputs) {
		return fmt.Errorf("it gave %d outputs, want %d", len(out), len(n.Outputs))
	}
	for i, v := range n.Outputs {
		if err := v.Accepts(out[i]); err != nil {
			return fmt.Errorf("output %q: %w", v.Name, err)
		}
	}
	return nil
}

// InferAt returns the types of a dynamic node's outputs, given the tensors that it reads in one run.
func (n *Node) InferAt(in []*Tensor) (_ []Type, err error) {
	defer panics.Catch(&err)
	fixed := Node{Op: n.Op}
	for i, t := range in {
		fixed.Inputs = append(fixed.Inputs, &Value{Name: n.Inputs[i].Name, Type: t.Type})
	}
	return fixed.infer()
}
