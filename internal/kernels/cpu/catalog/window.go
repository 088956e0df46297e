package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func pool() family {
	return family{
		name: "pool", op: reflect.TypeFor[task.Pool](), knobs: &windowKnobs, cycles: slidingCycles,
		fits:           func(p *Pipeline, s Stage) bool { return p.withVectors(s, 0) },
		portableCycles: slidingPortableCycles,
	}
}

func slidingCycles(s *Stage) float64 {
	w, _ := s.Window()
	return s.windowCycles(w) + s.epilogueCycles()
}

// slidingPortableCycles has each tap pass along a line of outputs.
func slidingPortableCycles(s *Stage) float64 {
	const perElement, perLine = 2.5, 60
	w, _ := s.Window()
	return s.portableCycles(s.taps(w) * (perElement + perLine*float64(w[1].Period())/float64(s.Out.Shape[task.W])))
}

// taps returns the average number of taps that fall on the input.
func (s *Stage) taps(w task.Window) float64 {
	taps := 1.0
	for i, slide := range w {
		extent := s.Out.Shape[task.H+i]
		inside := task.Span{To: s.In[0].Shape[task.H+i]}
		lost := 2*slide.Kernel - slide.Within(0, inside).Len() - slide.Within(extent-1, inside).Len()
		mean := max(float64(slide.Kernel)-float64(lost)/float64(max(extent, 2)), 1) / float64(slide.Period())
		taps *= min(mean, float64(max(inside.To, 2*maxUnrolledTaps))) // a vast window meets little but padding
	}
	return taps * s.planes()
}

// planes returns the average number of a volume's slices that an output reads, or 1.
func (s *Stage) planes() float64 {
	const samples = 16
	depth, outputs := s.Depth(), s.Out.Shape[task.N]
	if depth.Kernel == 0 {
		return 1
	}
	taps, count := 0, min(outputs, samples)
	for i := range count {
		taps += depth.Within(i*outputs/count, task.Span{To: s.In[0].Shape[task.N]}).Len()
	}
	return max(float64(taps)/float64(count*depth.Period()), 0.1)
}

// windowCycles returns the cycles of a depthwise convolution or a pooling, but for its epilogue.
func (s *Stage) windowCycles(w task.Window) float64 {
	width := s.Out.Shape[task.W]
	columns := float64(width) / float64(task.CeilDiv(width, s.MR))
	taps, kernel := s.taps(w), float64(w[1].Kernel)
	rows := taps / kernel * float64(w[1].Period())
	inputs := rows * min(kernel, float64(w[1].Stride)/float64(w[1].Period()*w[1].Period())+(kernel-1)/columns)
	if s.Looped || SplitsPhases(w) {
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

// WindowTaps returns how many taps of a row a sliding window holds the weights of at once.
func (s *Stage) WindowTaps() int {
	w, _ := s.Window()
	width, most := w[1].Kernel, s.traits.Vecs/2-1
	if SplitsPhases(w) {
		width = mostTaps(w[1])
	}
	_, weighted := s.Op.(task.Conv)
	switch {
	case s.Looped:
		return 1
	case !weighted && !IsWide(w[1]):
		return width
	}
	return task.CeilDiv(width, task.CeilDiv(width, most))
}

// maxWindowMR returns the most pixels that a sliding window's tile has registers for.
func (s *Stage) maxWindowMR() int {
	operands := 1
	if _, weighted := s.Op.(task.Conv); weighted {
		operands += s.WindowTaps()
	}
	if s.KR > 1 {
		operands++
	}
	return s.traits.Vecs - max(operands, s.Temps)
}

var windowKnobs = knobRules{
	fit: func(s *Stage) bool {
		return s.NR >= 1 && s.MR >= 1 && s.MR <= s.maxWindowMR() && s.MC == 0 && !s.Splat && !s.Halves
	},
	choose:   chooseWindowKnobs,
	variants: windowVariants,
}

func (s *Stage) slidesWindow() bool { return s.family().knobs == &windowKnobs }

func chooseWindowKnobs(s *Stage, core Core) {
	const shortTile = 8
	s.NR, s.MR = s.Out.Block/s.Lanes, s.maxWindowMR()
	if s.Temps > 3 { // leave a long post-op the registers to work on several vectors at once
		s.MR = min(s.MR, s.traits.Vecs/2+1)
	}
	if s.inTwoPasses(core) && s.Out.Shape[task.W] > 2*shortTile && !s.In[0].DType.IsByte() {
		s.MR = min(s.MR, shortTile)
	}
	if s.Out.Block == 1 {
		s.NR = 1
		if s.Out.Adjacent(task.C) {
			s.NR = s.vectors()
		}
	}
}

func windowVariants(s *Stage) (changes []func(s *Stage)) {
	for _, vectors := range []int{1, 2, 4, s.vectors()} {
		changes = append(changes, func(s *Stage) { s.NR = min(vectors, s.vectors()) })
	}
	tiles := func(n int) int { return task.CeilDiv(s.Out.Shape[task.W], n) }
	for _, columns := range []int{s.maxWindowMR(), 8, 6, 4} {
		if tiles(columns) != tiles(s.MR) {
			changes = append(changes, func(s *Stage) { s.MR = columns })
		}
	}
	return append(changes, func(s *Stage) {
		s.Looped = !s.Looped
		s.MR = s.maxWindowMR()
	})
}
