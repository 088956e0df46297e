// Package axes reasons about tensors that lie in another order of their axes, as they do in a
// standard ONNX file. The costs of the onnx target and the exporter share it, so they cannot
// disagree about what takes a Transpose.
package axes

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// An Order lists a tensor's logical axes from outermost to innermost.
type Order []int

// Of returns t's order, or false if its format has blocks or padding.
func Of(t graph.Type) (Order, bool) {
	dimensions := t.Format.Dimensions(t.Shape)
	order := make(Order, len(dimensions))
	for i, d := range dimensions {
		order[i] = d.Axis
		if i >= len(t.Shape) || d.Extent != t.Shape[d.Axis] {
			return nil, false
		}
	}
	return order, true
}

// IsRowMajor reports whether o is the logical order.
func (o Order) IsRowMajor() bool { return slices.IsSorted(o) }

// Pick returns the entry of each axis, in that order.
func (o Order) Pick(byAxis []int) []int { return lists.Pick(byAxis, o) }

// To returns the permutation that takes a tensor from this order to another.
func (o Order) To(other Order) Order {
	return lists.Map(other, func(axis int) int { return slices.Index(o, axis) })
}

// Raised returns the order once axes of extent 1 are put in front, up to that rank, as broadcasting does.
func (o Order) Raised(rank int) Order {
	raised := make(Order, rank)
	for i := range raised {
		raised[i] = i
		if i >= rank-len(o) {
			raised[i] = o[i-rank+len(o)] + rank - len(o)
		}
	}
	return raised
}

// Raise puts axes of extent 1 in front of a shape, up to that rank.
func Raise(shape []int, rank int) []int {
	return append(slices.Repeat([]int{1}, rank-len(shape)), shape...)
}

// Moves reports whether any element changes its place when a tensor of that logical shape goes from
// one order to the other. If none does, a Reshape serves.
func Moves(shape []int, from, to Order) bool {
	long := func(o Order) Order {
		return slices.DeleteFunc(slices.Clone(o), func(axis int) bool { return shape[axis] == 1 })
	}
	return !slices.Equal(long(from), long(to))
}

// Takes reports whether standard operators can do op on a result in that order, with its inputs in the same.
// A Transpose or a Reshape is no such operator: the one can change the order, and the other ignores it.
func Takes(op graph.Op, order Order, in []graph.Type, out graph.Type) bool {
	if order.IsRowMajor() {
		return true
	}
	chained, chains := op.(opr.Chained)
	if chains && slices.ContainsFunc(chained.Chain(), func(p opr.PostOp) bool { return p.Extend }) {
		return false
	}
	switch op := op.(type) {
	case opr.ConvBias, opr.Convolution:
		// On channels that come last, a pointwise convolution is a matrix product.
		c := op.(opr.Convolver).Common()
		return order[len(order)-1] == formats.C && c.Groups == 1 && c.Window == opr.Square(1, 1, 0)
	case opr.Pooling:
		return op.Global && len(order) == 4
	case opr.Shuffle:
		return true
	case opr.Resize:
		return op.Mode != opr.Linear || Bilinear(order.Pick(in[0].Shape), order.Pick(out.Shape))
	case opr.Where, opr.Compare, opr.Arithmetic:
		return true
	case opr.Permutable:
		return chains || !slices.ContainsFunc(in, func(t graph.Type) bool { return len(t.Shape) != len(order) })
	default:
		return false
	}
}

// Bilinear reports whether runtimes have a linear Resize between two shapes: of an image, with its channels first or last.
func Bilinear(from, to []int) bool {
	return len(from) == 4 && from[0] == to[0] && (from[1] == to[1] || from[3] == to[3])
}
