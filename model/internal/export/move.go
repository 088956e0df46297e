package export

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// pad adds a constant around x.
func (s *scope) pad(x *tensor, before, after []int, value float64) *tensor {
	shape := slices.Clone(x.shape)
	for axis := range shape {
		shape[axis] = extent.Add(shape[axis], extent.Add(before[axis], after[axis]))
	}
	if slices.Equal(shape, x.shape) {
		return x
	}
	work := x
	if dtypeOf(x.dtype).Size() == 2 {
		work = s.widen(x)
	}
	return s.cast(s.shaped("Pad", shape, list(work, s.ints(slices.Concat(before, after)...), s.number(work.dtype, value))), x.dtype)
}

// slice takes steps of 1 if it is given none.
func (s *scope) slice(x *tensor, start, step, size []int) *tensor {
	var starts, ends, along, steps []int
	for axis, count := range size {
		by := 1
		if step != nil {
			by = step[axis]
		}
		if start[axis] == 0 && by == 1 && count == x.shape[axis] {
			continue
		}
		end := extent.Add(start[axis], extent.Mul(count, by))
		if extent.IsOpen(end) && by < 0 {
			end = extent.Sub(end, x.shape[axis]) // from the end, since it may come to -1
		} else if end < 0 {
			end = math.MinInt32 // -1 would count from the end
		}
		starts, ends, along, steps = append(starts, start[axis]), append(ends, end), append(along, axis), append(steps, by)
	}
	if along == nil {
		return x
	}
	return s.shaped("Slice", size, list(x, s.ints(starts...), s.ints(ends...), s.ints(along...), s.ints(steps...)))
}

func (s *scope) gather(x *tensor, axis int, indices []int) *tensor {
	if len(indices) == x.shape[axis] && slices.Equal(indices, identity(len(indices))) {
		return x
	}
	return s.shaped("Gather", withExtent(x.shape, axis, len(indices)), list(x, s.ints(indices...)), intAttr("axis", axis))
}

func (s *scope) concat(axis int, parts ...*tensor) *tensor {
	if len(parts) == 1 {
		return parts[0]
	}
	total := 0
	for _, part := range parts {
		total = extent.Add(total, part.shape[axis])
	}
	return s.shaped("Concat", withExtent(parts[0].shape, axis, total), parts, intAttr("axis", axis))
}

func (c *call) split(op opr.Split) []*tensor {
	if c.opset < 13 && extent.AnyOpen(op.Sizes...) {
		var parts []*tensor
		start := make([]int, len(c.in[0].shape))
		for _, t := range c.outs {
			parts, start[op.Axis] = append(parts, c.slice(c.in[0], start, nil, t.Shape)), extent.Add(start[op.Axis], t.Shape[op.Axis])
		}
		return parts
	}
	n := &node{op: "Split", in: list(c.in[0]), attributes: []attribute{intAttr("axis", op.Axis)}}
	if c.opset < 13 {
		n.attributes = append(n.attributes, intsAttr("split", op.Sizes...))
	} else {
		n.in = append(n.in, c.ints(op.Sizes...))
	}
	for _, t := range c.outs {
		n.out = append(n.out, &tensor{dtype: c.in[0].dtype, shape: t.Shape, stem: c.stem})
	}
	c.nodes = append(c.nodes, n)
	return n.out
}

var padModes = map[opr.Border]string{opr.BorderReplicate: "edge", opr.BorderReflect101: "reflect"}

func (c *call) move(op opr.Mover) *tensor {
	x := c.in[0]
	switch op := op.(type) {
	case opr.Concat:
		return c.concat(op.Axis, c.in...)
	case opr.Slice:
		return c.slice(x, op.Start, op.Step, op.Size)
	case opr.Broadcast:
		return c.shaped("Expand", c.shape(), list(x, c.ints(c.shape()...)))
	case opr.Shuffle:
		return c.pick(c.concat(c.channelAxis(), c.in...), c.channelAxis(), op.Channels, float64(c.outs[0].ZeroPoint))
	case opr.Pad:
		within := true
		for axis, extent := range x.shape {
			if min(op.Before[axis], op.After[axis]) < 0 {
				return c.moveByIndex(op)
			}
			within = within && max(op.Before[axis], op.After[axis]) < extent
		}
		if op.Border == opr.BorderConstant {
			return c.pad(x, op.Before, op.After, op.IndexMap(c.types).Fill)
		}
		mode := padModes[op.Border]
		if mode != "" && within && c.types[0].DType.Size() != 2 {
			return c.shaped("Pad", c.shape(), list(x, c.ints(slices.Concat(op.Before, op.After)...)), stringAttr("mode", mode))
		}
	}
	return c.moveByIndex(op)
}

// moveByIndex writes any Mover as a Gather along each axis.
func (c *call) moveByIndex(op opr.Mover) *tensor {
	m := op.IndexMap(c.types)
	x := c.concat(m.Joined, c.in...)
	for axis, extent := range c.shape() {
		if keepsOpenAxis(op, axis, x.shape[axis], extent) {
			continue
		}
		indices := lists.Of(extent, func(i int) int { return m.Index(axis, i) })
		x = c.pick(x, axis, indices, m.Fill)
	}
	return x
}

// keepsOpenAxis reports whether a mover's axis is open. It refuses one that the mover may not leave as it is.
func keepsOpenAxis(op opr.Mover, axis, from, to int) bool {
	pad, isPad := op.(opr.Pad)
	if from != to || isPad && pad.Before[axis] != 0 {
		wantFixed(from, to)
	}
	return extent.IsOpen(to)
}

// pick is gather in which the index -1 gives fill.
func (s *scope) pick(x *tensor, axis int, indices []int, fill float64) *tensor {
	if slices.Contains(indices, -1) {
		none := make([]int, len(x.shape))
		x = s.pad(x, none, withExtent(none, axis, 1), fill)
	}
	return s.gather(x, axis, indices)
}

// weighted returns the sum over taps of x's elements along an axis, each times a weight.
// taps gives the indices and the weights for one index of the result.
func (s *scope) weighted(x *tensor, axis, extent int, taps func(i int) ([]int, []float64)) (sum *tensor) {
	wantFixed(x.shape[axis], extent)
	var indices [][]int
	var weights [][]float64
	for i := range extent {
		sources, factors := taps(i)
		for tap := range sources {
			if tap == len(indices) {
				indices, weights = append(indices, make([]int, extent)), append(weights, make([]float64, extent))
			}
			indices[tap][i], weights[tap][i] = sources[tap], factors[tap]
		}
	}
	for tap := range indices {
		shape := withExtent(slices.Repeat([]int{1}, len(x.shape)-axis), 0, extent)
		term := s.binary("Mul", s.gather(x, axis, indices[tap]), s.numbers(x.dtype, weights[tap], shape...))
		if sum != nil {
			term = s.binary("Add", sum, term)
		}
		sum = term
	}
	return sum
}
