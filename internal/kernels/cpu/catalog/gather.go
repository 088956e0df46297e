package catalog

import (
	"reflect"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// maxGatherPointers is the most inputs and operands that one routine of a gather can read.
const maxGatherPointers = 8

func gather() family {
	calls := func(s *Stage) int {
		permuted, _ := InnermostAtC(s.Task)
		return max(s.Out.Shape[task.N], permuted.Out.Shape[task.N])
	}
	return family{name: "gather", op: reflect.TypeFor[task.Copy](), fits: gatherFits, cycles: gatherCost, portableCycles: portableCost(0), calls: calls}
}

func gatherFits(p *Pipeline, s Stage) bool {
	return len(s.In) <= maxGatherPointers && slices.Max(s.Out.Shape[:]) <= maxUnrolled && GatherVectorizes(&s.Task, s.Lanes) && p.add(s)
}

// GatherVectorizes reports whether the generator can write a Copy's output along its innermost axis.
func GatherVectorizes(t *task.Task, lanes int) bool {
	permuted, _ := InnermostAtC(*t)
	return vectorizes(&permuted, t.Sources(), lanes) && permuted.Out.Adjacent(task.C)
}

// InnermostAtC returns a Copy whose output and post-op operands have their innermost axis at C, and
// the axis of the original that each now is.
func InnermostAtC(t task.Task) (task.Task, task.Index) {
	order := task.Index{task.N, task.C, task.H, task.W}
	if t.All(t.Sources(), func(v *task.View) bool { return v.Block == 1 && v.Shape == t.Out.Shape }) {
		order = t.Out.LanesOrder()
	}
	return t.Change(t.Sources(), func(v *task.View) { *v = v.Permuted(order) }), order
}

func gatherCost(s *Stage) float64 {
	permuted, order := InnermostAtC(s.Task)
	perVector := 2 + 0.3*s.gatherLoads(s.Op.(task.Copy), order[task.C]) + (s.postInstructions()+s.conversions())/issueWidth
	return s.vectorsIn(&permuted.Out) * perVector * (1 + 0.25*s.pixelDistance(&permuted.Out))
}

// gatherLoads samples how many loads fill one vector.
func (s *Stage) gatherLoads(op task.Copy, axis int) float64 {
	extent := s.Out.Shape[axis]
	first := extent / 2 / s.Lanes * s.Lanes
	loads, input, start, previous := 0.0, -1, 0, 0
	for i := first; i < min(first+s.Lanes, extent); i++ {
		source := 0
		if axis == op.Joined {
			source = op.Source(i)
		}
		offset := op.Offset(source, axis, i)
		switch {
		case offset < 0:
		case source != input || offset < start || offset >= start+s.Lanes:
			loads, input, start = loads+1, source, offset
		case offset != previous+1:
			loads += 0.1
		}
		previous = offset
	}
	return max(2*loads-2, 0)
}
