package task

// Trig applies a trigonometric or hyperbolic function to the float32 or float64 of In[0].
type Trig struct {
	elementwise
	// Func is the name of Scalar, as in opr.Trig.
	Func   string
	Scalar func(float64) float64 `digest:"-"`
}

func (Trig) sources() int                 { return 1 }
func (t Trig) sign(_ *Task, s *signature) { *s = append(*s, t.Func...) }
