package task

// Trig applies sin, cos, tan or atan to the float32 or float64 of In[0].
type Trig struct {
	elementwise
	Func string
}

func (Trig) sources() int                 { return 1 }
func (t Trig) sign(_ *Task, s *signature) { *s = append(*s, t.Func...) }
