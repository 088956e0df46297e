package task

// Arithmetic applies an exact function to In[0] and In[1], named and defined as in opr.Arithmetic.
type Arithmetic struct {
	elementwise
	Func string
}

func (Arithmetic) sources() int                 { return 2 }
func (a Arithmetic) sign(_ *Task, s *signature) { *s = append(*s, "exact "+a.Func...) }
