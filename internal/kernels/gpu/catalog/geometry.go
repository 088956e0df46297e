package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

const (
	// Threads is the size of every group of threads. Any Mali runs so many, whatever their registers.
	Threads = 128
	// AccessBytes is the most that a thread reads or writes at once.
	AccessBytes = 16
)

// Innermost returns the axis along which a view's elements lie closest.
func Innermost(v *task.View) int {
	inner := task.C
	for axis, stride := range v.Strides {
		moves := func(axis int) bool { return v.Shape[axis] > 1 && v.Strides[axis] != 0 }
		if v.Block == 1 && moves(axis) && (!moves(inner) || stride < v.Strides[inner]) {
			inner = axis
		}
	}
	return inner
}

// Footprint is the inputs that a tile of outputs reads along one axis: Count of them, Step apart,
// starting from First for the tile at 0.
type Footprint struct{ First, Count, Step int }

// FootprintOf returns what a tile of so many outputs reads.
func FootprintOf(s task.Slide, tile int) Footprint {
	if tile == 1 && !s.Transposed {
		return Footprint{-s.Pad, s.Kernel, s.Dilation}
	}
	reach := s.Reach(task.Span{To: tile})
	return Footprint{reach.From, reach.Len(), 1}
}

// UsesStride reports whether v's stride along an axis is ever used.
func UsesStride(v *task.View, axis int) bool {
	if axis == task.C {
		return v.Shape[axis] > v.Block
	}
	return v.Shape[axis] > 1
}

// AccessWidth returns how many of the lanes can be accessed at once: they must be adjacent, aligned
// wherever the access starts, and either all inside the view or all outside.
func AccessWidth(v *task.View, axis, lanes int) int {
	run := v.Shape[axis]
	switch {
	case v.DType.Size() > 4:
		return 1
	case v.Block > 1 && axis == task.C:
		run = v.Block
	case v.Strides[axis] != 1:
		return 1
	}
	sizes := lanes | run | AccessBytes/v.DType.Size() | v.Offset/v.DType.Size()
	for other, stride := range v.Strides {
		if UsesStride(v, other) && (other != axis || v.Block > 1) {
			sizes |= stride
		}
	}
	return sizes & -sizes
}
