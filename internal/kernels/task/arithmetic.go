package task

// Arithmetic applies a function to In[0] and In[1] in their own type, named and defined as in opr.Arithmetic.
type Arithmetic struct {
	elementwise
	Func string
	// Unary, if not nil, is applied instead, to the float64 of In[0] alone.
	Unary func(float64) float64
}

func (a Arithmetic) sources() int               { return 1 + bit(a.Unary == nil) }
func (a Arithmetic) sign(_ *Task, s *signature) { *s = append(*s, "exact "+a.Func...) }
