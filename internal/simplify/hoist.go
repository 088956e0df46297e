package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// hoistAboveReshape moves an Elemwise or a normalization above a Reshape that parts it from a convolution.
func hoistAboveReshape(e *editor, n *graph.Node) {
	c, ok := floatChain(n)
	if norm, normalizes := n.Op.(opr.Normalize); normalizes && isFloat32(result(n)) {
		hoistNormalize(e, n, norm)
	}
	if !ok {
		return
	}
	if other, ok := c.Swapped(); ok && !e.isReshapedConvolution(c.X) {
		c = other
	}
	if e.isReshapedConvolution(c.X) && c.X.Shape.Equal(result(n).Shape) {
		e.hoist(n, opr.Elemwise{}, c)
	}
}

func hoistNormalize(e *editor, n *graph.Node, norm opr.Normalize) {
	x := n.Inputs[0]
	if !e.isReshapedConvolution(x) {
		return
	}
	fibre := ones(len(x.Shape))
	for _, axis := range norm.Axes {
		fibre[axis] = x.Shape[axis]
	}
	fibre, ok := regrouped(fibre, x.Shape, source(x).Shape)
	norm.Axes = slices.DeleteFunc(lists.Count(len(fibre)), func(axis int) bool { return fibre[axis] == 1 })
	if ok && len(norm.Axes) > 0 && len(fibre) == 4 {
		e.hoist(n, norm, chain.Of(n))
	}
}

// hoist applies op and its steps to the source of c's Reshape, if their operands can follow.
func (e *editor) hoist(n *graph.Node, op opr.Chained, c chain.Chain) {
	shape := result(n).Shape
	c.X = source(c.X)
	for i, s := range c.Steps {
		switch {
		case s.Y != nil:
			if !chain.Is[opr.Reshape](s.Y.Producer) || !s.Y.Shape.Equal(shape) || !source(s.Y).Shape.Equal(c.X.Shape) {
				return
			}
			c.Steps[i].Y, c.Steps[i].Extend = source(s.Y), false
		case s.Value != nil && len(s.Value.Shape) > 0:
			part, ok := regrouped(s.Value.Shape, shape, c.X.Shape)
			if !ok {
				return
			}
			c.Steps[i].Value = reshaped(s.Value, part...)
		}
	}
	e.wrap(n, opr.Reshape{Shape: shape}, e.addChain(n.Name+"/hoisted", op, c))
}

func (e *editor) isReshapedConvolution(v *graph.Value) bool {
	return chain.Is[opr.Reshape](v.Producer) && e.sole(v) && e.endsConvolution(source(v), chain.MaxSteps)
}

// endsConvolution looks through what will be out of the way by the time chains fuse.
func (e *editor) endsConvolution(v *graph.Value, depth int) bool {
	n := v.Producer
	if depth > 0 && e.sole(v) && (chain.Is[opr.Transpose](n) || chain.Is[opr.Elemwise](n) || chain.Is[opr.Normalize](n)) {
		return slices.ContainsFunc(n.Inputs, func(x *graph.Value) bool { return e.endsConvolution(x, depth-1) })
	}
	return e.sole(v) && chain.Is[opr.Convolver](n)
}

// regrouped returns the shape that broadcasts to the shape to as part does to from.
// There is none if part spans only some of the axes that a Reshape between the two would mix.
func regrouped(part, from, to formats.Shape) (formats.Shape, bool) {
	out := ones(len(to))
	for i, j := 0, 0; i < len(from) && j < len(to); {
		endI, endJ := i+1, j+1
		switch {
		case from[i] == 1:
			endJ = j
		case to[j] == 1:
			endI = i
		}
		for from[i:endI].Size() != to[j:endJ].Size() {
			if larger(to[j:endJ].Size(), from[i:endI].Size()) {
				endI++
			} else {
				endJ++
			}
			if endI > len(from) || endJ > len(to) {
				return nil, false
			}
		}
		size := part[i:endI].Size()
		if size == from[i:endI].Size() {
			copy(out[j:endJ], to[j:endJ])
		} else if size > 1 {
			return nil, false
		}
		i, j = endI, endJ
	}
	return out, true
}
