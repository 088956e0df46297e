package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// hoistAboveReshape moves an Elemwise above a Reshape that parts it from a convolution.
func hoistAboveReshape(e *editor, n *graph.Node) {
	c, ok := floatChain(n)
	if !ok {
		return
	}
	if other, ok := c.swapped(); ok && !e.isReshapedConvolution(c.x) {
		c = other
	}
	shape := result(n).Shape
	if !e.isReshapedConvolution(c.x) || !c.x.Shape.Equal(shape) {
		return
	}
	c.x = source(c.x)
	for i, s := range c.steps {
		switch {
		case s.y != nil:
			if !is[opr.Reshape](s.y.Producer) || !s.y.Shape.Equal(shape) || !source(s.y).Shape.Equal(c.x.Shape) {
				return
			}
			c.steps[i].y, c.steps[i].Extend = source(s.y), false
		case s.Value != nil && len(s.Value.Shape) > 0:
			part, ok := regrouped(s.Value.Shape, shape, c.x.Shape)
			if !ok {
				return
			}
			c.steps[i].Value = reshaped(s.Value, part...)
		}
	}
	e.wrap(n, opr.Reshape{Shape: shape}, e.addChain(n.Name+"/hoisted", opr.Elemwise{}, c))
}

func (e *editor) isReshapedConvolution(v *graph.Value) bool {
	return is[opr.Reshape](v.Producer) && e.sole(v) && e.endsConvolution(source(v), maxSteps)
}

// endsConvolution looks through what will be out of the way by the time chains fuse.
func (e *editor) endsConvolution(v *graph.Value, depth int) bool {
	n := v.Producer
	if depth > 0 && e.sole(v) && (is[opr.Transpose](n) || is[opr.Elemwise](n)) {
		return slices.ContainsFunc(n.Inputs, func(x *graph.Value) bool { return e.endsConvolution(x, depth-1) })
	}
	return e.sole(v) && is[opr.Convolver](n)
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
			if from[i:endI].Size() < to[j:endJ].Size() {
				endI++
			} else {
				endJ++
			}
		}
		if size := part[i:endI].Size(); size == from[i:endI].Size() {
			copy(out[j:endJ], to[j:endJ])
		} else if size > 1 {
			return nil, false
		}
		i, j = endI, endJ
	}
	return out, true
}
