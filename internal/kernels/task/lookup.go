package task

// Lookup gives elements of In[0], as they are stored. In[1] has Out's shape, and says where each
// lies along Axis. Along the other axes its index is its own. No view has blocks.
type Lookup struct {
	Axis int
	// Extents lists the axes that Axis stands for, row-major. An element of In[1] is the first of
	// as many integers side by side, which index them. A negative index counts from the end.
	Extents []int
}

func (Lookup) sources() int       { return 2 }
func (Lookup) divisible(int) bool { return true }

func (l Lookup) needs(t Task, source int, b Box) Box {
	if source == 0 {
		return b.With(l.Axis, Span{To: t.In[0].Shape[l.Axis]})
	}
	return b
}

func (l Lookup) sign(_ *Task, s *signature) { s.note('l', l.Axis, len(l.Extents)) }
