package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// foldPads makes the Pads before a convolution or a pooling part of its window.
func foldPads(e *editor, n *graph.Node) {
	for len(n.Inputs) > 0 {
		op, ok := withPadFolded(n)
		if !ok {
			return
		}
		inputs := append([]*graph.Value{source(n.Inputs[0])}, n.Inputs[1:]...)
		// Pooling with Ceil drops a last window that starts in its own padding.
		if types, err := op.Infer(graph.Types(inputs)); err != nil || !types[0].Shape.Equal(result(n).Shape) {
			return
		}
		e.set(n, op, inputs...)
	}
}

func withPadFolded(n *graph.Node) (graph.Op, bool) {
	pad, ok := growingPad(n.Inputs[0])
	if !ok || !source(n.Inputs[0]).Shape[:formats.H].Equal(n.Inputs[0].Shape[:formats.H]) {
		return nil, false
	}
	x := source(n.Inputs[0])
	widen := func(w *opr.Window) {
		for i, more := range slices.Concat(pad.Before[formats.H:], pad.After[formats.H:]) {
			w.Pad[i] += more
		}
	}
	if conv, ok := forward(n); ok {
		widen(&conv.Window)
		return withConv(n, conv), pad.BorderValue == 0
	}
	pool, ok := n.Op.(opr.Pooling)
	if !ok || pool.Global {
		return nil, false
	}
	counted := pool.CountPad || pool.Pad == [4]int{}
	widen(&pool.Window)
	if pool.Mode == opr.AveragePool {
		pool.CountPad = true
		return pool, counted && pad.BorderValue == 0
	}
	return pool, pad.BorderValue <= lowerBound(x) && alwaysCovers(pool.Window, x.Shape, result(n).Shape)
}

// growingPad returns the Pad that makes an image, if it only adds a constant around another.
func growingPad(v *graph.Value) (opr.Pad, bool) {
	pad, ok := as[opr.Pad](v.Producer)
	return pad, ok && len(v.Shape) == 4 && pad.Border == opr.BorderConstant && source(v).Shape.Size() > 0 &&
		min(slices.Min(pad.Before), slices.Min(pad.After)) >= 0
}

// lowerBound returns a number that no element of v is below.
func lowerBound(v *graph.Value) float32 {
	if v.IsQuantized() {
		least, _ := stepRange(v.Encoding)
		return least * v.Scale
	}
	if op, ok := as[opr.Chained](v.Producer); ok && len(op.Chain()) > 0 && isFloat32(v) {
		if low, high, ok := op.Chain()[len(op.Chain())-1].Bounds(); ok {
			return min(low, high)
		}
	}
	return -infinity
}

// alwaysCovers reports whether every position of w takes in an element of the input.
func alwaysCovers(w opr.Window, in, out formats.Shape) bool {
	for i, extent := range in[formats.H:] {
		last := (out[formats.H+i]-1)*w.Stride[i] - w.Pad[i]
		if w.Pad[i] > (w.Kernel[i]-1)*w.Dilation[i] || last >= extent || w.Dilation[i] > extent {
			return false
		}
	}
	return true
}

// extendResiduals has a step read an operand as it is, rather than after zeros were added to its channels.
func extendResiduals(e *editor, n *graph.Node) {
	if len(n.Inputs) < 2 || !isRealChained(n) || !is[opr.Convolver](n) && !isElementwise(n) {
		return
	}
	c, shape := chainOf(n), result(n).Shape
	if other, ok := c.swapped(); ok && isElementwise(n) && unwidened(c.x) != nil && unwidened(other.x) == nil &&
		other.x.Shape.Equal(shape) && canLead(n, other.x) {
		c = other
	}
	if isElementwise(n) && !c.x.Shape.Equal(shape) {
		return
	}
	for i, s := range c.steps {
		if s.y != nil && s.y.Shape.Equal(shape) && unwidened(s.y) != nil {
			c.steps[i].y, c.steps[i].Extend = unwidened(s.y), true
		}
	}
	if carries(n, c) {
		e.rechain(n, c)
	}
}

// unwidened returns the image that v adds channels of zeros to, or nil.
// One with a single channel would be laid out for broadcasting, so it does not count.
func unwidened(v *graph.Value) *graph.Value {
	pad, pads := growingPad(v)
	concat, joins := as[opr.Concat](v.Producer)
	switch {
	case pads && pad.BorderValue == 0 && slices.Max(pad.Before) == 0 && slices.Equal(pad.After, []int{0, pad.After[formats.C], 0, 0}):
	case joins && len(v.Shape) == 4 && concat.Axis == formats.C && all(v.Producer.Inputs[1:], isZeros):
	default:
		return nil
	}
	if source(v).Shape[formats.C] < 2 {
		return nil
	}
	return source(v)
}
