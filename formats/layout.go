package formats

import "slices"

// Layout is the index map of one tensor: a format applied to a shape.
// Strides and offsets count elements. The fields say all only of a format that [Format.IsBasic].
// The methods serve every format.
type Layout struct {
	Shape Shape
	// Strides holds the step along each logical axis. Along a blocked axis it is the step between blocks.
	Strides [MaxRank]int
	// Block is the number of channels that lie together, 1 if there are no blocks.
	Block int

	// tiles is nil where Strides and Block say all.
	tiles *tiling
}

// tiling is the part of an index map that blocks on any axis and padding add.
type tiling struct {
	*definition
	span int
}

// Layout returns the dense layout of that shape in f. It panics if the shape has more than
// MaxRank axes, takes a format that is not valid for NCHW, and takes an open extent at some usual size.
func (f Format) Layout(shape Shape) Layout {
	shape = shape.nominal()
	d, _ := f.For(shape).definition()
	l := Layout{Shape: shape, Block: d.channelBlock()}
	stride := 1
	for _, b := range d.blocks[:d.blockCount] {
		stride *= int(b.size)
	}
	for i := range slices.Backward(shape) {
		axis := d.axisAt(i, shape)
		l.Strides[axis] = stride
		stride *= d.steps(axis, shape[axis])
	}
	if !d.fitsStrides() {
		l.tiles = &tiling{d, stride}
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
	if l.tiles != nil {
		return l.tiles.along(axis, i, l.Strides[axis])
	}
	if axis == C && l.Block > 1 {
		return i/l.Block*l.Strides[C] + i%l.Block
	}
	return i * l.Strides[axis]
}

func (t *tiling) along(axis, i, outerStride int) int {
	offset, stride := 0, 1
	for _, b := range slices.Backward(t.blocks[:t.blockCount]) {
		if int(b.axis) == axis {
			offset, i = offset+i%int(b.size)*stride, i/int(b.size)
		}
		stride *= int(b.size)
	}
	return offset + i*outerStride
}

// period returns the step along an axis after which its map repeats, shifted.
func (l *Layout) period(axis int) int {
	if l.tiles != nil {
		return max(int(l.tiles.blocked[axis]), 1)
	}
	return max(l.Block, 1)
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
	if l.tiles != nil {
		return l.tiles.span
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
		if l.tiles != nil || other.tiles != nil {
			for at := range min(extent, l.period(axis)*other.period(i)+1) {
				if l.Along(axis, at) != other.Along(i, at) {
					return false
				}
			}
		}
		// Otherwise an axis's map is linear within a block and between blocks, so these indices decide it.
		for _, probe := range []int{1, l.Block, other.Block} {
			if extent != l.Shape[axis] || probe < extent && l.Along(axis, probe) != other.Along(i, probe) {
				return false
			}
		}
	}
	return l.Span() == other.Span()
}
