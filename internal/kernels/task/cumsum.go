package task

// CumSum gives the running sums along H, in In[0]'s own type.
type CumSum struct {
	alongH
	Exclusive, Reverse bool
}

func (CumSum) sources() int               { return 1 }
func (CumSum) sign(_ *Task, s *signature) { *s = append(*s, "cumsum"...) }
