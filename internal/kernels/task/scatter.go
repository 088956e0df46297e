package task

// Scatter is the reverse of a Lookup. It copies In[0] to Out, and then stores each element of In[2]
// where In[1], which has that shape, points. In[0] and Out are contiguous.
type Scatter struct {
	Axis    int
	Extents []int
	// Reduction, if not empty, combines an update with what is there: add, mul, min or max.
	Reduction string
}

func (Scatter) sources() int                        { return 3 }
func (Scatter) divisible(int) bool                  { return false }
func (Scatter) needs(t Task, source int, _ Box) Box { return Whole(t.In[source].Shape) }
func (c Scatter) sign(_ *Task, s *signature)        { s.note('s', c.Axis, len(c.Extents), len(c.Reduction)) }
