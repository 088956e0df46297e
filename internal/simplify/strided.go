package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// A stridedView is a value as a part of another, base, which is taken to be row-major.
type stridedView struct {
	base           *graph.Value
	offset         int
	shape, strides []int
}

func wholeView(v *graph.Value) stridedView {
	strides := lists.Of(len(v.Shape), func(axis int) int { return v.Shape[axis+1:].Size() })
	return stridedView{base: v, shape: v.Shape, strides: strides}
}

// maxMovers bounds how far viewOf looks back, which keeps its passes linear.
const maxMovers = 12

// viewOf follows v back through Reshapes, Transposes and Slices for as long as strides can describe
// them. It also goes through any node of one input that passes accepts.
func viewOf(v *graph.Value, depth int, passes func(n *graph.Node) bool) stridedView {
	n := v.Producer
	if depth == 0 || n == nil || !chain.IsBuiltin(n) || len(n.Inputs) != 1 || v.Shape.Size() == 0 {
		return wholeView(v)
	}
	switch op := n.Op.(type) {
	case opr.Transpose:
		return viewOf(source(v), depth-1, passes).permuted(op.Perm...)
	case opr.Slice:
		w := viewOf(source(v), depth-1, passes)
		w.shape, w.strides = v.Shape, slices.Clone(w.strides)
		for axis, step := range op.Step {
			w.offset = extent.Add(w.offset, extent.Mul(op.Start[axis], w.strides[axis]))
			w.strides[axis] = extent.Mul(w.strides[axis], step)
		}
		return w
	case opr.Reshape:
		if w, ok := viewOf(source(v), depth-1, passes).reshaped(v.Shape...); ok {
			return w
		}
	default:
		if passes != nil && passes(n) {
			return viewOf(source(v), depth-1, passes)
		}
	}
	return wholeView(v)
}

func (w stridedView) permuted(perm ...int) stridedView {
	w.shape, w.strides = lists.Pick(w.shape, perm), lists.Pick(w.strides, perm)
	return w
}

// reshaped returns false if an axis of the new shape would not lie evenly in the base.
func (w stridedView) reshaped(shape ...int) (stridedView, bool) {
	strides := make([]int, len(shape))
	// left is what remains of a run of the old axes that lies evenly, and next is its stride.
	old, left, next := len(w.shape), 1, 0
	for axis, e := range slices.Backward(shape) {
		for !extent.Divides(e, left) {
			old--
			switch {
			case old < 0: // open extents that divide each other in no way that shows
				return w, false
			case w.shape[old] == 1:
			case left == 1:
				left, next = w.shape[old], w.strides[old]
			case w.strides[old] == extent.Mul(next, left):
				left = extent.Mul(left, w.shape[old])
			default:
				return w, false
			}
		}
		strides[axis], left, next = next, extent.FloorDiv(left, e), extent.Mul(next, e)
	}
	w.shape, w.strides = shape, strides
	return w, true
}

// hasStrides compares all strides but those of extents of 1, which mean nothing.
func (w stridedView) hasStrides(strides ...int) bool {
	for axis, e := range w.shape {
		if e > 1 && w.strides[axis] != strides[axis] {
			return false
		}
	}
	return true
}
