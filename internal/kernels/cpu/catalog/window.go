package catalog

import "github.com/layoutopt/layoutopt/internal/kernels/task"

func poolFits(p *Pipeline, s Stage) bool { return p.withVectors(s, 0) }

func poolCost(s *Stage) float64 { return s.windowCycles(s.Op.(task.Pool).Window) + s.epilogueCycles() }

func poolPortableCost(s *Stage) float64 {
	return s.portableCycles(2.5 * s.taps(s.Op.(task.Pool).Window))
}

// taps returns the average number of taps that fall on the input.
func (s *Stage) taps(w task.Window) float64 {
	taps := 1.0
	for i, slide := range w {
		extent := s.Out.Shape[task.H+i]
		inside := task.Span{To: s.In[0].Shape[task.H+i]}
		lost := 2*slide.Kernel - slide.Within(0, inside).Len() - slide.Within(extent-1, inside).Len()
		mean := max(float64(slide.Kernel)-float64(lost)/float64(max(extent, 2)), 1) / float64(slide.Period())
		taps *= min(mean, float64(max(inside.To, maxKernel))) // a vast window meets little but padding
	}
	return taps
}

// windowCycles returns the cycles of a depthwise convolution or a pooling, but for its epilogue.
func (s *Stage) windowCycles(w task.Window) float64 {
	width := s.Out.Shape[task.W]
	columns := float64(width) / float64(task.CeilDiv(width, s.MR))
	taps, kernel := s.taps(w), float64(w[1].Kernel)
	rows := taps / kernel * float64(w[1].Period())
	inputs := rows * min(kernel, float64(w[1].Stride)/float64(w[1].Period()*w[1].Period())+(kernel-1)/columns)
	if s.Looped {
		inputs = taps
	}
	in := s.In[0]
	in.Shape = s.Out.Shape
	loads, products := inputs+taps/columns, taps/float64(min(s.KR, w[0].Kernel))
	if op, pools := s.Op.(task.Pool); pools && op.Max && s.mergesNaN() {
		products = 2.5 * (taps - 1)
	}
	perVector := max(products+inputs*s.conversions()/2, loads)/issueWidth + 2/columns
	return max(s.vectorsIn(&s.Out), s.vectorsIn(&in)) * perVector * (1 + max(0.3*s.pixelDistance(&in), 0.45*s.pixelDistance(&s.Out)))
}

// mergesNaN reports whether a maximum takes three instructions, so as to keep a NaN.
func (s *Stage) mergesNaN() bool { return !s.traits.KeepsNaN && !s.In[0].DType.IsByte() }
