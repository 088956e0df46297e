package catalog

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Vectorizes reports whether the generator for a task without knobs can read its operands.
// Constants do not count, since they are laid out to suit.
func Vectorizes(t *task.Task, lanes int) bool {
	vectors := func(v *task.View) bool { return v.Data != nil || v.Vectors(lanes) }
	switch op := t.Op.(type) {
	case task.Map:
		compact := t.Compact()
		_, transposes := Transposition(&compact)
		return compact.All(0, vectors) || transposes
	case task.Copy:
		turned, _ := Turned(*t)
		return turned.All(op.Inputs, vectors) && turned.Out.Adjacent(task.C) && gatherFits(t, op)
	case task.Reduce:
		compact := t.Compact()
		reduce := compact.Op.(task.Reduce)
		return op.Kind != task.ArgMax && op.Kind != task.ArgMin && !reduce.Axes[task.N] && compact.All(0, vectors)
	case task.Resize:
		return t.All(0, vectors) && t.In[0].Span() < math.MaxInt32
	case task.Warp:
		return t.In[0].Vectors(lanes) && t.Out.Vectors(lanes) && t.In[0].Span() < math.MaxInt32
	default:
		return false
	}
}

// Transposition returns the axes along which a compact relayout's input and output each lie side
// by side, if they differ.
func Transposition(t *task.Task) (axes [2]int, ok bool) {
	for i, v := range []*task.View{&t.In[0], &t.Out} {
		if axes[i] = v.LanesOrder()[task.C]; !v.Adjacent(axes[i]) || axes[i] == task.N {
			return axes, false
		}
	}
	return axes, t.Raw() && axes[0] != axes[1]
}

// Turned returns a Copy whose output and post-op operands have their innermost axis at C, and
// the axis of the original that each now is.
func Turned(t task.Task) (task.Task, task.Index) {
	order := task.Index{task.N, task.C, task.H, task.W}
	if t.All(t.Sources(), func(v *task.View) bool { return v.Block == 1 && v.Shape == t.Out.Shape }) {
		order = t.Out.LanesOrder()
	}
	return t.Change(t.Sources(), func(v *task.View) { *v = v.Permuted(order) }), order
}

// MaxGatherInputs is the most inputs that one routine of a gather can read.
const MaxGatherInputs = 8

func gatherFits(t *task.Task, op task.Copy) bool {
	return op.Inputs <= MaxGatherInputs-(len(t.In)-op.Inputs)
}
