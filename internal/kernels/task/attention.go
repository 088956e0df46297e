package task

// Attention gives softmax(Scale * Q K' + masks) V. In every view N is the batch, H the head and
// W the token. C is a head's channels in the queries In[0], the keys In[1], the values In[2] and Out.
// In each of the Masks that follow, W is the query and C the key. It takes no Post.
type Attention struct {
	Masks int
	Scale float32
	// ZeroEmptyRows gives zeros for a query whose softmax is NaN.
	ZeroEmptyRows bool
}

func (a Attention) sources() int             { return 3 + a.Masks }
func (Attention) divisible(axis int) bool    { return axis != C }
func (Attention) sign(_ *Task, s *signature) { s.note('a') }

func (Attention) needs(t *Task, source int, b Box) Box {
	whole := Whole(t.In[source].Shape)
	if source == 1 || source == 2 {
		b[W] = whole[W]
	}
	return b.With(C, whole[C])
}
