package task

// Pool gives the greatest element in each window of In[0], or their sum times
// float32(In[0].Scale / count), the elements then being read without their scale.
type Pool struct {
	Window
	Depth Slide
	Max   bool
	// Counted holds the input rows and columns, padding perhaps among them, that count, and CountedSlices those along the depth.
	Counted       [2]Span
	CountedSlices Span
}

func (p Pool) depth() Slide                   { return p.Depth }
func (Pool) sources() int                     { return 1 }
func (p Pool) needs(t Task, _ int, b Box) Box { return p.reach(p.Depth, &t.In[0], b) }
func (Pool) divisible(int) bool               { return true }

func (p Pool) sign(_ *Task, s *signature) {
	s.note('p', bit(p.Max))
	s.noteWindow(p.Window, p.Depth)
}

func (p Pool) tile(out, in Box) Op {
	shift := func(counted *Span, s Slide, axis int) {
		reach, first := s.Reach(out[axis]), in[axis].From
		*counted = Span{max(counted.From, reach.From) - first, min(counted.To, reach.To) - first}
	}
	shift(&p.Counted[0], p.Window[0], H)
	shift(&p.Counted[1], p.Window[1], W)
	if p.Depth.Kernel > 0 {
		shift(&p.CountedSlices, p.Depth, N)
	}
	p.Window, p.Depth = p.shifted(out, in), p.Depth.shifted(out[N].From, in[N].From)
	return p
}

// Factor returns what the result for the window of in at one output is multiplied by.
func (p *Pool) Factor(in *View, at Index) float32 {
	scale := float64(in.Scale)
	if scale == 0 {
		scale = 1
	}
	if p.Max {
		return float32(scale)
	}
	count := float64(p.Window[0].Within(at[H], p.Counted[0]).Len()) * float64(p.Window[1].Within(at[W], p.Counted[1]).Len())
	if p.Depth.Kernel > 0 {
		count *= float64(p.Depth.Within(at[N], p.CountedSlices).Len())
	}
	return float32(scale / max(count, 1))
}
