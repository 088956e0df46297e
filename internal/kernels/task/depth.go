package task

import "iter"

// A window may slide along a third axis too, by its Op's Depth. The task then takes one volume, and
// N is the depth of all its views: each image is a slice. The zero Slide says that there is no such axis.

// Depth returns the slide of the task's window along N, or the zero Slide.
func (t *Task) Depth() Slide {
	if op, ok := t.Op.(sliding); ok {
		return op.depth()
	}
	return Slide{}
}

// IsVolume reports whether the task slides a window along N.
func (t *Task) IsVolume() bool { return t.Depth().Kernel > 0 }

// Plane is a slice of the input, and the tap along the depth that brings it to an output.
type Plane struct{ Tap, Input int }

// Planes yields those that one output reads of so many slices. With no depth, that is its own image.
func (s Slide) Planes(output, slices int) iter.Seq[Plane] {
	return func(yield func(Plane) bool) {
		if s.Kernel == 0 {
			yield(Plane{Input: output})
			return
		}
		taps := s.Within(output, Span{To: slices})
		for tap := taps.From; tap < taps.To; tap++ {
			if input, ok := s.Tap(output, tap); ok && !yield(Plane{tap, input}) {
				return
			}
		}
	}
}

// slicesUnder returns the slices of in that a span of outputs reads.
func (s Slide) slicesUnder(in *View, outputs Span) Span {
	if s.Kernel == 0 {
		return outputs
	}
	return s.Reach(outputs).Within(in.Shape[N])
}

// Slices returns the most slices that so many consecutive outputs read, were the input endless.
func (s Slide) Slices(outputs int) int {
	if s.Kernel == 0 {
		return outputs
	}
	return s.mostInputs(outputs)
}
