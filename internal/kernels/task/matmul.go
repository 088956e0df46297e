package task

// MatMul multiplies matrices: Out(n, c, h, w) is the sum over k of In[0](n, k, h, w) * In[1](n, c, h, k).
type MatMul struct{}

func (MatMul) sources() int           { return 2 }
func (MatMul) divisible(int) bool     { return true }
func (MatMul) sign(*Task, *signature) {} // it is the one type with no letter

func (MatMul) needs(t *Task, source int, b Box) Box {
	k := [2]int{C, W}[source]
	return b.With(k, Span{To: t.In[source].Shape[k]})
}
