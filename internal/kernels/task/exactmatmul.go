package task

// ExactMatMul is a MatMul of float64, or of integers, which wrap around. It takes no Post.
type ExactMatMul struct{}

func (ExactMatMul) sources() int                        { return 2 }
func (ExactMatMul) divisible(int) bool                  { return true }
func (ExactMatMul) needs(t Task, source int, b Box) Box { return MatMul{}.needs(t, source, b) }
func (ExactMatMul) sign(_ *Task, s *signature)          { *s = append(*s, "exact matmul"...) }
