package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

func concat(c *call) *value {
	first := c.encoded(0)
	var parts []*value
	for i := range c.inputs {
		part := c.encoded(i)
		if part.Shape.Size() > 0 {
			parts = append(parts, c.reinterpret(part, first.Encoding))
		}
	}
	if len(parts) == 0 {
		for i := range c.inputs {
			parts = append(parts, c.input(i))
		}
	}
	return c.concat(parts)
}

func (c *call) concat(parts []*value) *value {
	if len(parts) == 1 {
		return parts[0]
	}
	return c.join(axisOf(c.intAttr("axis", 1), len(parts[0].Shape)), parts...)
}

func (b *builder) join(axis int, parts ...*value) *value {
	if len(parts) == 1 {
		return parts[0]
	}
	return b.apply(opr.Concat{Axis: axis}, b.flattenConcats(axis, parts)...)
}

func split(c *call) *value {
	x, sizes := c.encoded(0), c.extentList("split", 1)
	axis := axisOf(c.intAttr("axis", 0), len(x.Shape))
	if len(sizes) == 0 {
		left := x.Shape[axis]
		each := extent.CeilDiv(left, len(c.outputs))
		for range c.outputs[1:] {
			if !extent.IsOpen(left) {
				each = min(each, left)
			}
			sizes, left = append(sizes, each), extent.Sub(left, each)
		}
		sizes = append(sizes, left)
	}
	wantLength("the list of outputs", c.outputs, c.intAttr("num_outputs", len(c.outputs)))
	wantLength("split", sizes, len(c.outputs))
	parts := c.applyAll(opr.Split{Axis: axis, Sizes: sizes}, x)
	c.moreResults = parts[1:]
	return parts[0]
}

// position counts an index from the front of an axis of that length, and keeps it between low and high.
// Where that depends on the inputs' sizes, it assumes what is likely.
func (b *builder) position(i, length, low, high int) int {
	const farOut = 1 << 12   // as exporters write for "to the end"
	const farthest = 1 << 28 // which an expression can hold where an int has 32 bits
	switch {
	case !extent.IsOpen(length) || extent.IsOpen(i) || max(i, -i) < farOut:
	case i > 0:
		b.assume(min(i, farthest), high)
		return high
	default:
		b.assume(low, extent.Add(max(i, -farthest), length))
		return low
	}
	if b.isLess(i, 0) {
		i = extent.Add(i, length)
	}
	beyond := slices.Contains(b.refuted, extent.Sub(high, i)) || slices.Contains(b.refuted, extent.Sub(i, low))
	if extent.IsOpen(i) && !extent.IsOpen(length) && !extent.Above(i, high) && !beyond { // a table that is long enough
		b.assume(high, i)
		b.assume(i, low)
		return i
	}
	if b.isLess(high, i) {
		i = high
	}
	if b.isLess(i, low) {
		return low
	}
	return i
}

// bounds is extentList for numbers that may lie any distance beyond the end of an axis.
func (c *call) bounds(name string, i int) []int {
	if !c.has(i) {
		return c.intsAttr(name)
	}
	c.affordScratch(c.input(i).Shape)
	var bounds []int
	if c.sizes[c.input(i)] != nil {
		for _, e := range c.unbounded(c.input(i)) {
			if !extent.IsOpen(e) {
				e = min(max(e, -math.MaxInt32), math.MaxInt32)
			}
			bounds = append(bounds, e)
		}
		return bounds
	}
	for _, x := range c.fold(c.input(i)).Float64s() {
		bounds = append(bounds, truncated(min(max(x, -math.MaxInt32), math.MaxInt32)))
	}
	return bounds
}

func slice(c *call) *value {
	x, starts, ends, axes, steps := c.encoded(0), c.bounds("starts", 1), c.bounds("ends", 2), c.axes(3), c.bounds("steps", 4)
	rank := len(x.Shape)
	if len(starts)+len(ends)+len(axes) == 0 {
		return x
	}
	if len(axes) == 0 {
		axes = span(0, len(starts))
	}
	if len(steps) == 0 {
		steps = ones(len(starts))
	}
	axes = axesOf(axes, rank)
	wantLength("starts", starts, len(axes))
	wantLength("ends", ends, len(axes))
	wantLength("steps", steps, len(axes))
	s := opr.Slice{Start: make([]int, rank), Step: ones(rank), Size: slices.Clone(x.Shape)}
	for i, axis := range axes {
		length, step := x.Shape[axis], steps[i]
		wantFixed(step)
		if step == 0 {
			bail.Errorf("a step is 0")
		}
		low, high := 0, length
		if step < 0 {
			low, high = -1, extent.Sub(length, 1)
		}
		start, end := c.position(starts[i], length, min(high, 0), high), c.position(ends[i], length, low, high)
		s.Start[axis], s.Size[axis] = start, c.steps(extent.Sub(end, start), step)
		if s.Size[axis] > 1 {
			s.Step[axis] = step
		}
	}
	return c.apply(s, x)
}

// steps returns how many steps of that size and direction start within a distance.
func (b *builder) steps(distance, step int) int {
	distance = extent.Mul(distance, cmp.Compare(step, 0))
	if !b.isLess(0, distance) {
		return 0
	}
	return extent.CeilDiv(distance, max(step, -step))
}

// part returns so many indices along an axis of x, from start on.
func (b *builder) part(x *value, axis, start, size int) *value {
	s := opr.SliceAlong(x.Shape, axis, start, size)
	if start == 0 && x.Shape.Equal(s.Size) {
		return x
	}
	return b.apply(s, x)
}

// pick returns those indices along an axis of x.
func (b *builder) pick(x *value, axis int, indices []int) *value {
	bail.If(b.budget.Take(8 * int64(len(indices))))
	return b.apply(opr.Gather{Axis: axis, Indices: indices}, x)
}

func gather(c *call) *value {
	x, indices := c.encoded(0), c.input(1)
	return c.lookUp(x, axisOf(c.intAttr("axis", 0), len(x.Shape)), indices)
}

// lookUp puts the axes of indices in the place of an axis of x.
func (b *builder) lookUp(x *value, axis int, indices *value) *value {
	shape := slices.Concat(x.Shape[:axis], indices.Shape, x.Shape[axis+1:])
	if !b.isConstant(indices) {
		return b.reshape(b.apply(opr.Lookup{Axis: axis}, x, b.reshape(indices, indices.Shape.Size())), shape...)
	}
	picks := b.ints(indices)
	if len(picks) == 1 && picks[0] < 0 && extent.IsOpen(x.Shape[axis]) {
		b.assume(x.Shape[axis], -picks[0])
		return b.reshape(b.part(x, axis, extent.Add(x.Shape[axis], picks[0]), 1), shape...)
	}
	if len(picks) > 0 && extent.IsOpen(x.Shape[axis]) {
		b.assume(x.Shape[axis], max(slices.Max(picks)+1, -slices.Min(picks)))
		if slices.Min(picks) < 0 {
			return b.reshape(b.apply(opr.Lookup{Axis: axis}, x, b.reshape(indices, len(picks))), shape...)
		}
	}
	for i, pick := range picks {
		if pick < 0 && pick >= -x.Shape[axis] {
			picks[i] += x.Shape[axis]
		}
	}
	return b.reshape(b.pick(x, axis, picks), shape...)
}

// broadcast stretches x and shape against each other, by NumPy's rule.
func (b *builder) broadcast(x *value, shape formats.Shape) *value {
	bail.If(shape.Validate())
	rank := max(len(x.Shape), len(shape))
	x, shape = b.along(x, rank-len(x.Shape), rank), slices.Concat(ones(rank-len(shape)), shape)
	for axis, e := range shape {
		if e == 1 {
			shape[axis] = x.Shape[axis]
		}
	}
	if x.Shape.Equal(shape) {
		return x
	}
	return b.apply(opr.Broadcast{Shape: shape}, x)
}

func expand(c *call) *value { return c.broadcast(c.encoded(0), c.extents(c.input(1))) }

func tile(c *call) *value {
	x, repeats := c.encoded(0), c.extents(c.input(1))
	wantLength("repeats", repeats, len(x.Shape))
	shape := formats.Shape(lists.Of(len(repeats), func(axis int) int { return times(x.Shape[axis], repeats[axis]) }))
	bail.If(shape.Validate())
	for axis, e := range x.Shape {
		if e > 1 && e != shape[axis] && extent.IsOpen(shape[axis]) {
			copies := slices.Insert(slices.Clone(x.Shape), axis, repeats[axis])
			x = c.broadcast(c.reshape(x, slices.Insert(slices.Clone(x.Shape), axis, 1)...), copies)
			x = c.reshape(x, slices.Replace(copies, axis, axis+2, shape[axis])...)
		} else if e > 1 && e != shape[axis] {
			bail.If(c.budget.Afford(int64(x.Reshaped(shape...).Bytes())))
			bail.If(c.budget.Take(8 * int64(shape[axis])))
			x = c.apply(opr.Gather{Axis: axis, Indices: slices.Repeat(span(0, min(e, shape[axis])), repeats[axis])}, x)
		}
	}
	return c.broadcast(x, shape)
}

var borders = map[string]opr.Border{
	"constant": opr.BorderConstant, "edge": opr.BorderReplicate, "reflect": opr.BorderReflect101, "wrap": opr.BorderWrap,
}

func pad(c *call) *value {
	x, counts := c.encoded(0), c.extentList("pads", 1)
	rank := len(x.Shape)
	axes := c.axes(3)
	if !c.has(3) || len(axes) > 0 {
		axes = axesOf(axes, rank)
	}
	wantLength("pads", counts, 2*len(axes))
	for _, count := range counts {
		if extent.IsOpen(count) {
			c.assume(count, 0)
		}
	}
	p := opr.Pad{Before: make([]int, rank), After: make([]int, rank), Border: choice(c.node, "mode", "constant", borders)}
	for i, axis := range axes {
		p.Before[axis], p.After[axis] = counts[i], counts[len(axes)+i]
	}
	if p.Border != opr.BorderConstant {
		return c.apply(p, x)
	}
	p.BorderValue = c.floatAttr("value", 0)
	if c.hasElements(2) {
		fill := c.input(2)
		if !c.fitsFloat32(fill) {
			inside := c.apply(p, c.broadcast(c.scalar(formats.Bool, 1), x.Shape))
			return c.apply(opr.Where{}, inside, c.apply(p, c.bare(x)), c.reshape(fill))
		}
		p.BorderValue = float32(c.number(fill))
	}
	if x.IsQuantized() {
		p.BorderValue = (p.BorderValue - float32(x.ZeroPoint)) * x.Scale
	}
	return c.apply(p, x)
}
