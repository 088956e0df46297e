package task

// Interpolate resamples the float32 or float64 of In[0] along H. Each view's W is contiguous.
type Interpolate struct {
	alongH
	// Weights returns those of the neighbouring rows, from first on, that make row i of Out.
	Weights func(i int) (first int, weights []float64)
	// Taps is about how many those are.
	Taps int
}

func (Interpolate) sources() int                 { return 1 }
func (p Interpolate) sign(_ *Task, s *signature) { s.note('i', p.Taps) }
func (p Interpolate) tableBytes(out Index) int   { return out[H] * (4*p.Taps + 32) }
