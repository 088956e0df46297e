package schedule

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels"
)

// Vectorizes reports whether the generator for a task without knobs can read its operands.
// Constants do not count, since they are laid out to suit.
func Vectorizes(t *kernels.Task, lanes int) bool {
	vectors := func(v *kernels.View) bool { return v.Data != nil || v.Vectors(lanes) }
	switch op := t.Op.(type) {
	case kernels.Map:
		compact := t.Compact()
		_, transposes := Transposition(&compact)
		return compact.All(0, vectors) || transposes
	case kernels.Copy:
		turned, _ := Turned(*t)
		return turned.All(op.Inputs, vectors) && turned.Out.Adjacent(kernels.C) && gatherFits(t, op)
	case kernels.Reduce:
		compact := t.Compact()
		reduce := compact.Op.(kernels.Reduce)
		return op.Kind != kernels.ArgMax && op.Kind != kernels.ArgMin && !reduce.Axes[kernels.N] && compact.All(0, vectors)
	case kernels.Resize:
		return t.All(0, vectors) && t.In[0].Span() < math.MaxInt32
	case kernels.Warp:
		return t.In[0].Vectors(lanes) && t.Out.Vectors(lanes) && t.In[0].Span() < math.MaxInt32
	default:
		return false
	}
}

// Transposition returns the axes along which a compact relayout's input and output each lie side
// by side, if they differ.
func Transposition(t *kernels.Task) (axes [2]int, ok bool) {
	for i, v := range []*kernels.View{&t.In[0], &t.Out} {
		if axes[i] = v.LanesOrder()[kernels.C]; !v.Adjacent(axes[i]) || axes[i] == kernels.N {
			return axes, false
		}
	}
	return axes, t.Raw() && axes[0] != axes[1]
}

// Turned returns a Copy whose output and post-op operands have their innermost axis at C, and
// the axis of the original that each now is.
func Turned(t kernels.Task) (kernels.Task, kernels.Index) {
	order := kernels.Index{kernels.N, kernels.C, kernels.H, kernels.W}
	if t.All(t.Sources(), func(v *kernels.View) bool { return v.Block == 1 && v.Shape == t.Out.Shape }) {
		order = t.Out.LanesOrder()
	}
	return t.Change(t.Sources(), func(v *kernels.View) { *v = v.Permuted(order) }), order
}

// MaxGatherInputs is the most inputs that one routine of a gather can read.
const MaxGatherInputs = 8

func gatherFits(t *kernels.Task, op kernels.Copy) bool {
	return op.Inputs <= MaxGatherInputs-(len(t.In)-op.Inputs)
}
