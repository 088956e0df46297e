package task

import "github.com/layoutopt/layoutopt/formats"

// The axes of a view.
const (
	N = formats.N
	C = formats.C
	H = formats.H
	W = formats.W
)

// Index is a position along the four axes.
type Index [4]int

// Buffer numbers a piece of memory whose address is known only when a program runs.
type Buffer int

// Scratch is the buffer that each of the CPU's threads has to itself.
const Scratch Buffer = 2

// View says where the elements of a tensor lie, and what they stand for.
type View struct {
	DType formats.DType
	// A stored q is read as (q - Zero) * Scale; a Scale of 0 stands for 1. A value v
	// is written to integers as round(v) + Zero, half to even and saturated.
	Scale float32
	Zero  int32

	Shape Index
	// Strides count elements, and are 0 along an axis that is broadcast. Along a blocked C
	// it is the step between blocks.
	Strides Index
	// Block is the number of channels that lie together, 1 if there are no blocks.
	// Whoever writes the last block fills its padding lanes with Zero.
	Block int

	// The first element is Offset bytes into Data if that is not nil, and into Buffer otherwise.
	Data   []byte
	Buffer Buffer
	Offset int
	// Strip, if not 0, numbers a tensor that passes between fused kernels a few rows at a time, and is never whole.
	LineBuffer int
}

// Dense returns a view of that shape that is contiguous.
func Dense(d formats.DType, shape Index, f formats.Format) View {
	l := f.Layout(shape[:])
	return View{DType: d, Shape: shape, Strides: Index(l.Strides[:4]), Block: l.Block}
}

// Size returns the number of elements in a shape.
func (i Index) Size() int { return i[N] * i[C] * i[H] * i[W] }

// Along returns what index i on one axis adds to an element's position.
func (v *View) Along(axis, i int) int {
	if axis == C && v.Block > 1 {
		return i/v.Block*v.Strides[C] + i%v.Block
	}
	return i * v.Strides[axis]
}

// At returns how many bytes an element lies beyond the first.
func (v *View) At(i Index) int {
	return (i[N]*v.Strides[N] + v.Along(C, i[C]) + i[H]*v.Strides[H] + i[W]*v.Strides[W]) * v.DType.Size()
}

// Padded returns the number of channels, padding lanes included.
func (v *View) Padded() int { return RoundUp(v.Shape[C], v.Block) }

// Span returns the bytes from the first element to the end of the last, padding lanes included.
func (v *View) Span() int {
	if v.Shape.Size() == 0 {
		return 0
	}
	return v.At(Index{v.Shape[N] - 1, v.Padded() - 1, v.Shape[H] - 1, v.Shape[W] - 1}) + v.DType.Size()
}

// Bytes returns the size of the distinct elements.
func (v *View) Bytes() int {
	bytes := v.DType.Size()
	for axis, extent := range (Index{v.Shape[N], v.Padded(), v.Shape[H], v.Shape[W]}) {
		if v.Strides[axis] != 0 {
			bytes *= extent
		}
	}
	return bytes
}

// Levels returns the whole numbers that v's bytes can hold, less the zero point.
func (v *View) Levels() Span {
	low, high := v.DType.Range()
	return Span{int(low) - int(v.Zero), int(high) - int(v.Zero) + 1}
}

// FlippedZero returns the zero point of v's bytes once their top bits are inverted,
// which turns int8 into uint8 and back.
func (v *View) FlippedZero() int32 {
	if v.DType == formats.Int8 {
		return v.Zero + 128
	}
	return v.Zero - 128
}

// Adjacent reports whether consecutive indices along an axis lie side by side, at least within a block.
func (v *View) Adjacent(axis int) bool {
	if v.Block > 1 {
		return axis == C
	}
	return v.Strides[axis] == 1 || v.Shape[axis] == 1
}

// Vectors reports whether channels can be loaded lanes at a time: side by side, or all alike.
func (v *View) Vectors(lanes int) bool {
	if v.Block > 1 {
		return v.Block%lanes == 0
	}
	return v.Adjacent(C) || v.Strides[C] == 0
}

// Tile returns the part of v inside a box, whose channels must start a block.
func (v View) Tile(b Box) View {
	if b.Shape().Size() > 0 {
		v.Offset += v.At(b.First())
	}
	v.Shape = b.Shape()
	return v
}

// Permuted returns v with its axis order[i] as axis i. Blocks, if any, must stay along C.
func (v View) Permuted(order Index) View {
	shape, strides := v.Shape, v.Strides
	for i, axis := range order {
		v.Shape[i], v.Strides[i] = shape[axis], strides[axis]
	}
	return v
}

// CeilDiv returns n/d rounded up.
func CeilDiv(n, d int) int { return floorDiv(n+d-1, d) }

// RoundUp returns the least multiple of m that is at least n.
func RoundUp(n, m int) int { return CeilDiv(n, m) * m }

func floorDiv(n, d int) int {
	if n < 0 {
		n -= d - 1
	}
	return n / d
}

// Unaliased returns a stride for planes of so many elements that is an odd number of cache
// lines, so that a walk across planes meets every set of the cache rather than a few.
func Unaliased(elements, size int) int {
	const line = 64
	return (CeilDiv(elements*size, line) | 1) * line / size
}
