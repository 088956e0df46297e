package task

// Pack regroups the bytes of In[0] as the 32-bit words of Out, for a dot product to read:
// two channels widened to 16 bits, or four as they are but for Flip, which inverts the top bits.
// No operator lowers to it: the CPU catalog puts it ahead of a quantized convolution.
type Pack struct {
	Channels int
	Flip     bool
}

func (Pack) sources() int                   { return 1 }
func (Pack) needs(t Task, _ int, b Box) Box { return b.With(C, Span{To: t.In[0].Shape[C]}) }
func (Pack) divisible(axis int) bool        { return axis != C }
func (p Pack) sign(_ *Task, s *signature)   { s.note('k', p.Channels, bit(p.Flip)) }
