package task

// Cast converts In[0] to Out's type. It rounds toward zero and saturates, unless Bits is set.
type Cast struct {
	elementwise
	// Bits is how many low bits of an integer are kept, the highest being a sign if Signed.
	// For a float32 it is 16, which rounds to bfloat16.
	Bits   int
	Signed bool
}

func (Cast) sources() int               { return 1 }
func (Cast) sign(_ *Task, s *signature) { *s = append(*s, "cast"...) }
