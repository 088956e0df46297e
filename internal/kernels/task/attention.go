package task

// Attention gives softmax(Scale * Q K' + masks) V. In every view N is the batch, H the head and
// W the token. C is a head's channels in the queries In[0], the keys In[1], the values In[2] and Out.
// In each of the Masks that follow, W is the query and C the key. It takes no Post.
// The other fields are as in package opr.
type Attention struct {
	Masks          int
	Scale, Softcap float32
	Replacing      [2]bool

	Causal, ZeroMaskedRows, ZeroEmptyRows bool
}

// Steps returns what takes a product of a query and a key to their score, but for Causal.
// Mask i is the operand 1+i.
func (a Attention) Steps() []PostOp {
	steps := []PostOp{{Func: "mul", Alpha: a.Scale}}
	if a.Softcap != 0 {
		steps = []PostOp{{Func: "mul", Alpha: a.Scale / a.Softcap}, {Func: "tanh"}, {Func: "mul", Alpha: a.Softcap}}
	}
	for mask, replaces := range a.Replacing[:a.Masks] {
		step := PostOp{Func: "add", Operand: 1 + mask}
		if replaces {
			step.Func = "mask"
		}
		steps = append(steps, step)
	}
	return steps
}

func (a Attention) sources() int          { return 3 + a.Masks }
func (Attention) divisible(axis int) bool { return axis != C }

func (a Attention) sign(_ *Task, s *signature) {
	s.note('a')
	if a.Causal {
		s.note('c')
	}
	if a.Softcap != 0 {
		s.note('s')
	}
}

func (Attention) needs(t Task, source int, b Box) Box {
	whole := Whole(t.In[source].Shape)
	if source == 1 || source == 2 {
		b[W] = whole[W]
	}
	return b.With(C, whole[C])
}
