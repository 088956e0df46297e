package task

// alongH is embedded by the Ops that work on each fibre of In[0] along H. No view has blocks, and they take no Post.
type alongH struct{}

func (alongH) divisible(axis int) bool { return axis != H }

func (alongH) needs(t Task, _ int, b Box) Box { return b.With(H, Span{To: t.In[0].Shape[H]}) }

// TopK gives the int64 indices of the greatest elements along H, or of the Smallest, as in opr.TopK.
type TopK struct {
	alongH
	Smallest bool
}

func (TopK) sources() int               { return 1 }
func (TopK) sign(_ *Task, s *signature) { *s = append(*s, "topk"...) }
