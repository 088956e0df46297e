package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// A routine has code of its own for each way in which the input's edges clip a window, and unrolls
// the taps of a row. A wide window would take too much, so its input is padded first, and its taps are a loop.

const (
	maxUnrolledTaps = 32
	// maxPhases is the longest stride of a transposed window whose phases one routine takes in turn.
	maxPhases = 8
)

// IsWide reports whether each output has too many taps along a slide to unroll them.
func IsWide(s task.Slide) bool { return mostTaps(s) > maxUnrolledTaps }

// mostTaps returns the most taps that one output has, which for a transposed slide are those of one phase.
func mostTaps(s task.Slide) int {
	common, rest := s.Period(), s.Dilation
	for rest != 0 {
		common, rest = rest, common%rest
	}
	return task.CeilDiv(s.Kernel, s.Period()/common)
}

// SplitsPhases reports whether a transposed depthwise convolution has calls of its own for each phase of the stride.
func SplitsPhases(w task.Window) bool {
	return w[0].Transposed && (max(w[0].Stride, w[1].Stride) > maxPhases || max(w[0].Kernel, w[1].Kernel) > maxUnrolledTaps)
}

// phaseCalls counts a call for each phase of each band of rows.
func phaseCalls(s *Stage) int {
	w, shape := s.Op.(task.Conv).Window, s.Out.Shape
	return shape[task.N] * min(w[0].Stride, shape[task.H]) * min(w[1].Stride, shape[task.W])
}

// padWide has a stage with a wide window read a copy of its input that holds the padding. It returns
// false if there can be none: a gather needs its input whole, and a vast window meets little but padding.
func (p *Pipeline) padWide(s *Stage) bool {
	w, _ := s.Window()
	return w[0].Kernel <= maxUnrolledTaps && w[1].Kernel <= maxUnrolledTaps || p.pad(s, w)
}

func (p *Pipeline) pad(s *Stage, w task.Window) bool {
	const leastVast, mostGrowth = 1 << 16, 16
	in := s.In[0]
	held := task.Whole(in.Shape)
	for i, slide := range w {
		if IsWide(slide) {
			axis := task.H + i
			reach := slide.Reach(task.Span{To: s.Out.Shape[axis]})
			held[axis] = task.Span{From: min(reach.From, 0), To: max(reach.To, in.Shape[axis])}
		}
	}
	shape := held.Shape()
	if shape == in.Shape {
		return true
	}
	if in.LineBuffer != 0 || shape[task.H] > max(mostGrowth*in.Shape[task.H]*in.Shape[task.W], leastVast)/shape[task.W] {
		return false
	}
	block := s.Lanes
	if s.family().broadcasts && shape[task.C] < 4 {
		block = 1
	}
	s.read(0, p.newLineBuffer(in, shape, block))
	fill := float64(in.Zero)
	s.Op = s.Over(held)
	if op, ok := s.Op.(task.Pool); ok && op.Max {
		fill, _ = in.DType.Range()
		if in.DType.IsFloat() {
			fill = math.Inf(-1)
		}
		op.Counted = [2]task.Span{{To: shape[task.H]}, {To: shape[task.W]}} // a maximum counts nothing
		s.Op = op
	}
	in.Scale = 0
	p.AppendDefault(task.Task{In: []task.View{in}, Out: s.In[0], Op: task.Copy{
		Inputs: 1, Fill: fill,
		Source: func(int) int { return 0 },
		Offset: func(_, axis, i int) int {
			i += held[axis].From
			if i < 0 || i >= in.Shape[axis] {
				return -1
			}
			return in.Along(axis, i)
		},
	}}, s.ISA)
	return true
}
