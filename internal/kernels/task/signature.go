package task

import (
	"encoding/binary"
	"math"
)

// AppendSignature appends what decides which kernels can run t, and how long they take.
// Addresses and the values of constants play no part.
func (t *Task) AppendSignature(key []byte) []byte {
	note := func(values ...int) {
		for _, v := range values {
			key = binary.AppendVarint(key, int64(v))
		}
	}
	window := func(w Window) {
		for _, s := range w {
			note(s.Kernel, s.Stride, s.Dilation, s.Pad, bit(s.Transposed))
		}
	}
	note(len(t.In), len(t.Post))
	t.All(0, func(v *View) bool {
		note(int(v.DType), v.Block, bit(v.Data != nil), bit(v.Strip != 0), bit(v.Zero != 0), bit(v.Scale != 0))
		note(v.Shape[:]...)
		note(v.Strides[:]...)
		return true
	})
	for _, s := range t.Post {
		key = append(key, s.Func...)
		note(s.Operand, bit(s.Reverse), bit(float64(s.Alpha) == math.Floor(float64(s.Alpha))), bit(s.Beta > math.MaxFloat32))
	}
	switch op := t.Op.(type) {
	case Conv:
		note('c', op.Groups, bit(op.Narrow))
		window(op.Window)
	case Pool:
		note('p', bit(op.Max))
		window(op.Window)
	case Copy:
		note('g', op.Inputs, op.Joined, bit(t.Raw()))
		for axis, extent := range t.Out.Shape { // a sample tells runs from scatter
			for i := extent / 2; i < min(extent/2+4, extent); i++ {
				input := 0
				if axis == op.Joined {
					input = op.Source(i)
				}
				note(input, op.Offset(input, axis, i))
			}
		}
	case Reduce:
		key = append(key, op.Kind...)
		note(bit(op.Axes[N]), bit(op.Axes[C]), bit(op.Axes[H]), bit(op.Axes[W]))
	case Map:
		note('m', bit(t.Raw()))
	case Table:
		note('t')
	case Resize:
		note('r')
		for _, row := range []int{1, t.Out.Shape[H] / 2, t.Out.Shape[H] - 1} { // the fractions decide how many tables it takes
			note(int(math.Float32bits(op.Source(0, min(row, t.Out.Shape[H]-1)).Fraction)))
		}
	case Warp:
		note('w', bit(op.Indexed))
	}
	return key
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
