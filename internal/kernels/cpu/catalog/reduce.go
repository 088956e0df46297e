package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func reduce() family {
	return family{name: "reduce", op: reflect.TypeFor[task.Reduce](), fits: reduceFits, cycles: reduceCost, portableCycles: reducePortableCost, calls: compactCalls}
}

// reduceFits transposes many short fibres that lie along the lanes, so that each lane has one.
func reduceFits(p *Pipeline, s Stage) bool {
	t := s.Compact()
	op, shape := t.Op.(task.Reduce), t.In[0].Shape
	if !ReduceVectorizes(&t, s.Lanes) {
		return false
	}
	for axis, reduced := range op.Axes {
		most := task.MaxFibreAxis
		if axis == task.C {
			most *= s.Lanes
		}
		if reduced && shape[axis] > most {
			return false
		}
	}
	if op.Finds() {
		return t.All(0, func(v *task.View) bool { return v.Block == 1 }) && p.add(s)
	}
	short := op.Axes == [4]bool{task.C: true} && shape[task.C] <= s.Lanes && shape[task.W] >= 2*s.Lanes && shape[task.W] <= maxMC
	if !short || len(t.In) > 1 || !t.All(0, func(v *task.View) bool { return v.Block == 1 && v.Data == nil }) || shape[task.N] > 1 || s.Out.Shape[task.N] > 1 {
		return p.add(s)
	}
	op.Axes = [4]bool{task.W: true}
	s.Task = t.Change(0, func(v *task.View) { *v = v.Permuted(task.Index{task.N, task.W, task.H, task.C}) })
	s.Op = op
	return p.withVectors(s, 0)
}

// ReduceVectorizes reports whether the generator can read a Reduce that is compact already.
func ReduceVectorizes(t *task.Task, lanes int) bool {
	return vectorizes(t, 0, lanes) && !t.Op.(task.Reduce).Axes[task.N]
}

func reduceCost(s *Stage) float64 {
	compact := s.Compact()
	in, passes := &compact.In[0], 1.0
	perVector := 0.8 + s.conversions()
	if s.Op.(task.Reduce).KeepsShape() {
		passes, perVector = 2, 18+s.postInstructions()/issueWidth
	}
	if s.Op.(task.Reduce).Finds() {
		passes, perVector = 2, 5+2*s.conversions()
	}
	cycles := s.vectorsIn(in) * perVector
	if compact.Op.(task.Reduce).Axes[task.C] {
		cycles += 12 * passes * float64(in.Shape.Size()/in.Shape[task.C])
	}
	return cycles
}

func reducePortableCost(s *Stage) float64 {
	if s.Op.(task.Reduce).Finds() {
		return 6 * float64(s.In[0].Shape.Size())
	}
	return 12 * float64(s.In[0].Shape.Size())
}
