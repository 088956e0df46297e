package task

import (
	"encoding/binary"
	"math"
)

// signature is a key that tells tasks apart.
type signature []byte

func (s *signature) note(values ...int) {
	for _, v := range values {
		*s = binary.AppendVarint(*s, int64(v))
	}
}

func (s *signature) noteWindow(w Window, depth Slide) {
	for _, slide := range [...]Slide{w[0], w[1], depth} {
		if slide.Kernel > 0 {
			s.note(slide.Kernel, slide.Stride, slide.Dilation, slide.Pad, bit(slide.Transposed))
		}
	}
}

// AppendSignature appends what decides which kernels can run t, and how long they take.
// Addresses and the values of constants play no part.
func (t *Task) AppendSignature(key []byte) []byte {
	s := signature(key)
	s.note(len(t.In), len(t.Post))
	t.All(0, func(v *View) bool {
		s.note(int(v.DType), v.Block, bit(v.Data != nil), bit(v.LineBuffer != 0), bit(v.Zero != 0), bit(v.Scale != 0))
		s.note(v.Shape[:]...)
		s.note(v.Strides[:]...)
		return true
	})
	for _, p := range t.Post {
		s = append(s, p.Func...)
		s.note(p.Operand, bit(p.Reverse), bit(float64(p.Alpha) == math.Floor(float64(p.Alpha))), bit(p.Beta > math.MaxFloat32))
	}
	t.Op.sign(t, &s)
	return s
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
