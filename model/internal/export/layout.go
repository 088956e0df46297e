package export

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
)

// physicalShape returns the shape of the row-major array that holds a tensor of that type.
func physicalShape(t graph.Type) formats.Shape {
	return lists.Map(t.Format.Dimensions(t.Shape), func(d formats.Dimension) int { return d.Extent })
}

// physical returns a tensor for a value as it lies in memory.
func physical(t graph.Type) *tensor {
	return &tensor{dtype: elementTypeOf(t.DType), shape: physicalShape(t), dynamic: t.Dynamic}
}

// gathering returns the permutation of t's physical axes that puts the parts of each logical axis side by side.
func gathering(t graph.Type) axes.Order {
	dimensions := t.Format.Dimensions(t.Shape)
	perm := identity(len(dimensions))
	slices.SortStableFunc(perm, func(a, b int) int { return dimensions[a].Axis - dimensions[b].Axis })
	return perm
}

// padding returns what t's format adds to each axis.
func padding(t graph.Type) []int {
	added := t.Format.Padded(t.Shape)
	for axis, e := range t.Shape {
		added[axis] = extent.Sub(added[axis], e)
	}
	return added
}

// unpack returns x, which lies as t says, in its logical shape.
func (s *scope) unpack(x *tensor, t graph.Type) *tensor {
	x = s.reshape(s.transpose(x, gathering(t)), t.Format.Padded(t.Shape)...)
	return s.slice(x, make([]int, len(t.Shape)), nil, t.Shape)
}

// pack is the inverse of unpack. Padding holds zero, or the zero point.
func (s *scope) pack(x *tensor, t graph.Type) *tensor {
	perm := gathering(t)
	x = s.pad(x, make([]int, len(t.Shape)), padding(t), float64(t.ZeroPoint))
	return s.transpose(s.reshape(x, perm.Pick(physicalShape(t))...), perm.To(identity(len(perm))))
}

// convert takes x from one format to another.
func (s *scope) convert(x *tensor, from, to graph.Type) *tensor {
	source, plainSource := axes.Of(from)
	target, plainTarget := axes.Of(to)
	switch {
	case from.Format == to.Format:
		return x
	case plainSource && plainTarget:
		return s.transpose(x, source.To(target))
	default:
		return s.pack(s.unpack(x, from), to)
	}
}
