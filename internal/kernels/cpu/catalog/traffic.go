package catalog

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// WeightBytes returns the size of the stage's packed weights.
func (s *Stage) WeightBytes() int {
	op, ok := s.Op.(task.Conv)
	if !ok {
		return 0
	}
	taps := op.Taps()
	if s.IsWinograd() {
		taps = s.winogradPoints() * op.Planes()
	}
	return taps * op.Outputs * task.CeilDiv(op.Inputs/op.Groups, s.KR) * formats.Float32.Size()
}

// PackedBytes returns about what the stage holds: its weights and its bias, with the padding of their last panel.
func (s *Stage) PackedBytes() int64 {
	op, ok := s.Op.(task.Conv)
	if !ok || op.Outputs == 0 {
		return 0
	}
	each, width := int64(s.WeightBytes()/op.Outputs+formats.Float32.Size()), s.Lanes
	if s.family().broadcasts && !op.Channelwise() {
		width *= max(s.NR, 1)
	}
	return each * int64(task.RoundUp(op.Outputs, max(width, 1)))
}

// AddedBytes returns how much larger Winograd's transform makes the stage's weights.
func (s *Stage) AddedBytes() int {
	if !s.IsWinograd() {
		return 0
	}
	points := s.winogradPoints()
	return s.WeightBytes() / points * (points - s.Op.(task.Conv).Window.Taps())
}

// WeightPasses returns how many times the stage reads through its weights.
func (s *Stage) WeightPasses() int {
	if s.MC == 0 {
		return s.Out.Shape[task.N]
	}
	if s.batchIsRow() {
		return task.CeilDiv(s.Out.Shape[task.N], s.MC)
	}
	if s.IsWinograd() {
		slices, tiles := s.WinogradBlock()
		return task.CeilDiv(s.Out.Shape[task.N], slices) * task.CeilDiv(s.pixels(), tiles)
	}
	w, _ := s.Window() // a block has pixels of one phase, which read only its taps
	return s.Out.Shape[task.N] * task.CeilDiv(s.pixels(), s.MC*w[0].Period()*w[1].Period())
}

// PrefetchPenalty returns how much slower than a stream the stage's tensors come from beyond L2.
// Working through wide pixels a few vectors at a time defeats the prefetcher.
func (s *Stage) PrefetchPenalty() float64 {
	wide := func(v *task.View) bool { return v.Block == 1 && v.Shape[task.C]*v.DType.Size() > 64 }
	if s.slidesWindow() && wide(&s.In[0]) || s.family().broadcasts && wide(&s.Out) && s.NR < s.vectors() {
		return 1.4
	}
	return 1
}

// Overwrites reports whether the stage can write its result over its input, as it will if that dies.
func (s *Stage) Overwrites() bool {
	in := &s.In[0]
	return s.family().overwrites && in.LineBuffer == 0 && s.Out.LineBuffer == 0 && in.DType == s.Out.DType && in.Strides == s.Out.Strides
}

// HaloCopy returns the iterations in which the stage reads a fused input, and the bytes of halo
// that are copied between them, if its line buffer may take so many bytes.
func (s *Stage) HaloCopy(room int) (iterations, moved int) {
	in := &s.In[0]
	if in.LineBuffer == 0 || in.Shape.Size() == 0 {
		return 1, 0
	}
	row, halo := in.Bytes()/in.Shape[task.H]/in.Shape[task.N], max(2*s.Reach(0, 1)-s.Reach(0, 2), 0)
	// A transposed window may need no new row for its next output, but an iteration takes at least one.
	iterations = in.Shape[task.N] * task.CeilDiv(in.Shape[task.H], max(room/row-halo, s.Reach(0, 1)-halo, 1))
	return iterations, (iterations - 1) * halo * row
}
