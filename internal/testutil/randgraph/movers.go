package randgraph

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// reshape works out an extent of -1.
func (b *builder) reshape(x *graph.Value, shape ...int) *graph.Value {
	open := slices.Index(shape, -1)
	if open >= 0 {
		shape[open] = x.Shape.Size() / -formats.Shape(shape).Size()
	}
	return b.move(opr.Reshape{Shape: shape}, x)
}

func (b *builder) transpose(x *graph.Value, perm ...int) *graph.Value {
	return b.move(opr.Transpose{Perm: perm}, x)
}

func (b *builder) toChannelsLast(x *graph.Value) *graph.Value { return b.transpose(x, 0, 2, 3, 1) }

func (b *builder) toChannelsFirst(x *graph.Value) *graph.Value { return b.transpose(x, 0, 3, 1, 2) }

func (b *builder) concat(axis int, parts ...*graph.Value) *graph.Value {
	return b.apply(opr.Concat{Axis: axis}, parts...)
}

// split cuts an axis in two, by a Split or by Slices.
func (b *builder) split(x *graph.Value, axis, at int) (first, second *graph.Value) {
	op := opr.Split{Axis: axis, Sizes: []int{at, x.Shape[axis] - at}}
	if b.oneIn(2) {
		parts := b.node(op, x).Outputs
		return parts[0], parts[1]
	}
	parts := op.Slices(x.Shape)
	return b.move(parts[0], x), b.move(parts[1], x)
}

func (b *builder) indices(extent, count int) []int {
	return lists.Of(count, func(int) int { return b.IntN(extent) })
}

// movement picks, repeats or reorders the elements of a tensor of rank 4.
func (b *builder) movement(x *graph.Value) *graph.Value {
	axis := b.IntN(4)
	extent := x.Shape[axis]
	switch b.IntN(9) {
	case 0:
		s := opr.SliceAlong(x.Shape, axis, b.IntN(extent), 1)
		s.Step[axis] = pick(b, 1, 1, 2, -1)
		if s.Step[axis] > 0 {
			s.Size[axis] += (extent - 1 - s.Start[axis]) / s.Step[axis]
		} else {
			s.Size[axis] += s.Start[axis]
		}
		return b.move(s, x)
	case 1:
		return b.move(opr.Gather{Axis: axis, Indices: b.indices(extent, b.between(1, extent+1))}, x)
	case 2:
		p := opr.Pad{Before: make([]int, 4), After: make([]int, 4), Border: b.border(), BorderValue: pick[float32](b, 0, -1)}
		for _, axis := range []int{axis, formats.W} {
			p.Before[axis], p.After[axis] = b.between(-min(x.Shape[axis]-1, 1), 2), b.IntN(3)
		}
		return b.move(p, x)
	case 3:
		return b.transpose(x, pick(b, []int{0, 1, 3, 2}, []int{0, 2, 1, 3}, []int{0, 3, 2, 1}, b.Perm(4))...)
	case 4:
		n, c, h, w := extents(x)
		rows := b.divisor(h * w)
		return b.reshape(b.activation(b.reshape(x, n, c, h*w)), n, c, rows, h*w/rows)
	case 5:
		return b.concat(axis, x, pick(b, x, b.activation(x)))
	case 6:
		other := b.activation(x)
		channels := b.indices(2*x.Shape[formats.C]+1, b.channels())
		for i := range channels {
			channels[i]--
		}
		return b.apply(opr.Shuffle{Channels: channels}, x, other)
	case 7:
		if extent < 2 {
			return x
		}
		indices := b.constant(b.integers(-extent, extent-1, 3))
		if b.oneIn(2) {
			indices = b.input(indices.Type)
		}
		return b.exact(opr.Lookup{Axis: axis}, x, indices)
	default:
		return b.depthToSpace(x)
	}
}

// depthToSpace looks like a channel shuffle, but moves pixels.
func (b *builder) depthToSpace(x *graph.Value) *graph.Value {
	n, _, h, w := extents(x)
	c := b.between(1, 4)
	blocks := b.reshape(b.pointwise(x, 4*c), n, c, 2, 2, h, w)
	moved := b.transpose(blocks, 0, 1, 4, 2, 5, 3)
	return b.reshape(moved, pick(b, []int{n, c, 2 * h, 2 * w}, []int{n, 4 * c, h, w})...)
}

// reduction relates each element of a tensor of rank 4 to others along some axes.
func (b *builder) reduction(x *graph.Value) *graph.Value {
	if b.oneIn(2) {
		return b.apply(opr.Softmax{Axis: pick(b, 1, 1, 3, b.IntN(4)), Log: b.oneIn(4)}, x)
	}
	r := opr.Reduce{
		Mode: pick(b, opr.ReduceSum, opr.ReduceMean, opr.ReduceProd, opr.ReduceMax, opr.ReduceMin),
		Axes: pick(b, []int{1}, []int{2, 3}, []int{1, 2}, []int{b.IntN(4)}),
	}
	source := x
	if r.Mode == opr.ReduceProd {
		source = b.unary(opr.Tanh, x)
	}
	return b.binary(pick(b, opr.Add, opr.Max), x, b.apply(r, source))
}
