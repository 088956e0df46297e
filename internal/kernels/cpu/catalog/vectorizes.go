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
		return CompactVectorizes(new(t.Compact()), lanes)
	case task.Copy:
		turned, _ := Turned(*t)
		return turned.All(op.Inputs, vectors) && turned.Out.Adjacent(task.C) && gatherFits(t, op)
	case task.Reduce:
		return op.Kind != task.ArgMax && op.Kind != task.ArgMin && CompactVectorizes(new(t.Compact()), lanes)
	case task.Resize:
		return t.All(0, vectors) && t.In[0].At(task.Index{task.W: t.In[0].Shape[task.W]}) < math.MaxInt32
	case task.Warp:
		return t.In[0].Vectors(lanes) && t.Out.Vectors(lanes) && t.In[0].Span() < math.MaxInt32
	default:
		return false
	}
}

// CompactVectorizes is Vectorizes for a Map or a Reduce that is compact already.
func CompactVectorizes(t *task.Task, lanes int) bool {
	vectors := t.All(0, func(v *task.View) bool { return v.Data != nil || v.Vectors(lanes) })
	if reduce, ok := t.Op.(task.Reduce); ok {
		return vectors && !reduce.Axes[task.N]
	}
	_, transposes := Transposition(t)
	return vectors || transposes
}

// Transposition returns the axes along which a compact relayout's input and output each lie side
// by side, if they differ.
func Transposition(t *task.Task) (axes [2]int, ok bool) {
	for i, v := range []*task.View{&t.In[0], &t.Out} {
		axes[i] = v.LanesOrder()[task.C]
		if axes[i] == task.N && v.Shape[task.N] == 1 && v.Shape[task.H] == 1 {
			axes[i] = task.H // as good for one lane, and a routine cannot walk N
		}
		if !v.Adjacent(axes[i]) || axes[i] == task.N {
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
