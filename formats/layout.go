package formats

import "slices"

// Layout is the index map of one tensor: a format applied to a shape.
// Strides and offsets count elements.
type Layout struct {
	Shape Shape
	// Strides holds the step along each logical axis. Along a blocked C it is the step between blocks.
	Strides [MaxRank]int
	// Block is the number of channels that lie together, 1 if there are no blocks.
	Block int
}

// Layout returns the dense layout of that shape in f. It panics if the shape has more than
// MaxRank axes, and takes a format that is not valid for NCHW.
func (f Format) Layout(shape Shape) Layout {
	order, block, _ := f.For(shape).definition()
	l := Layout{Shape: shape, Block: block}
	stride := block
	for i := range slices.Backward(shape) {
		axis := i
		if len(shape) == len(order) {
			axis = order[i]
		}
		l.Strides[axis] = stride
		stride *= l.steps(axis)
	}
	return l
}

// steps returns how many strides the axis spans.
func (l Layout) steps(axis int) int {
	if axis == C {
		return (l.Shape[C] + l.Block - 1) / l.Block
	}
	return l.Shape[axis]
}

// Along returns what index i on one axis adds to an element's offset.
func (l *Layout) Along(axis, i int) int {
	if axis == C && l.Block > 1 {
		return i/l.Block*l.Strides[C] + i%l.Block
	}
	return i * l.Strides[axis]
}

// Offset returns where the element of that logical index lies.
func (l *Layout) Offset(index ...int) int {
	offset := 0
	for axis, i := range index {
		offset += l.Along(axis, i)
	}
	return offset
}

// Span returns the number of elements from the first to the last, padding lanes included.
// For a dense layout that is the size of its buffer.
func (l *Layout) Span() int {
	if l.Shape.Size() == 0 {
		return 0
	}
	span := l.Block
	for axis := range l.Shape {
		span += (l.steps(axis) - 1) * l.Strides[axis]
	}
	return span
}

// Matches reports whether every element lies alike in l and in other, whose axis i is l's axis
// perm[i], or l's axis i if perm is nil. A relayout or a transposition between them is then free,
// as it is from NHWC to NCHW8 when there are eight channels.
func (l Layout) Matches(other Layout, perm []int) bool {
	if len(l.Shape) != len(other.Shape) {
		return false
	}
	for i, extent := range other.Shape {
		axis := i
		if perm != nil {
			axis = perm[i]
		}
		// An axis's map is linear within a block and between blocks, so these indices settle it.
		for _, probe := range []int{1, l.Block, other.Block} {
			if extent != l.Shape[axis] || probe < extent && l.Along(axis, probe) != other.Along(i, probe) {
				return false
			}
		}
	}
	return l.Span() == other.Span()
}
