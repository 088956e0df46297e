package task

// Reduction is what Reduce does along its axes.
type Reduction string

// The first five leave Out an extent of 1 along the axes. The others keep In[0]'s shape.
const (
	Sum        Reduction = "sum" // read without In[0].Scale, and multiplied by Factor
	Max        Reduction = "max"
	Min        Reduction = "min"
	ArgMax     Reduction = "argmax" // to int64, with no Post
	ArgMin     Reduction = "argmin"
	Softmax    Reduction = "softmax"
	LogSoftmax Reduction = "logsoftmax"
	Normalize  Reduction = "normalize"
)

// Reduce works on each fibre of In[0]: the elements that differ only along Axes.
type Reduce struct {
	Kind            Reduction
	Axes            [4]bool
	Factor, Epsilon float32
	// Last makes the last index win a tie.
	Last bool
}

// KeepsShape reports whether each element gets a result, rather than each fibre.
func (r Reduce) KeepsShape() bool {
	return r.Kind == Softmax || r.Kind == LogSoftmax || r.Kind == Normalize
}

// Finds reports whether each fibre gives the index of an element, along its one axis.
func (r Reduce) Finds() bool { return r.Kind == ArgMax || r.Kind == ArgMin }

func (Reduce) sources() int              { return 1 }
func (r Reduce) divisible(axis int) bool { return !r.Axes[axis] }

func (r Reduce) needs(t Task, _ int, b Box) Box {
	for axis, reduced := range r.Axes {
		if reduced {
			b[axis] = Span{To: t.In[0].Shape[axis]}
		}
	}
	return b
}

func (r Reduce) sign(_ *Task, s *signature) {
	*s = append(*s, r.Kind...)
	s.note(bit(r.Axes[N]), bit(r.Axes[C]), bit(r.Axes[H]), bit(r.Axes[W]))
}
