package task

// Pool gives the greatest element in each window of In[0], or their sum times
// float32(In[0].Scale / count), the elements then being read without their scale.
type Pool struct {
	Window
	Max bool
	// Counted holds the input rows and columns, padding perhaps among them, that count.
	Counted [2]Span
}

func (Pool) sources() int                      { return 1 }
func (p Pool) needs(t *Task, _ int, b Box) Box { return p.reach(&t.In[0], b) }
func (Pool) divisible(int) bool                { return true }

func (p Pool) sign(_ *Task, s *signature) {
	s.note('p', bit(p.Max))
	s.noteWindow(p.Window)
}

func (p Pool) tile(out, in Box) Op {
	for i, counted := range p.Counted {
		reach, first := p.Window[i].Reach(out[H+i]), in[H+i].From
		p.Counted[i] = Span{max(counted.From, reach.From) - first, min(counted.To, reach.To) - first}
	}
	p.Window = p.shifted(out, in)
	return p
}

// Factor returns what the result for one window of in is multiplied by.
func (p *Pool) Factor(in *View, row, column int) float32 {
	scale := float64(in.Scale)
	if scale == 0 {
		scale = 1
	}
	if p.Max {
		return float32(scale)
	}
	count := float64(p.Window[0].Within(row, p.Counted[0]).Len()) * float64(p.Window[1].Within(column, p.Counted[1]).Len())
	return float32(scale / max(count, 1))
}
