package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func recurrent() family {
	return family{name: "recurrent", op: reflect.TypeFor[task.Recurrent](), fits: recurrentFits, cycles: recurrentCost, portableCycles: recurrentCost}
}

// RecurrentStep returns the stages of one step of a Recurrent, on the stage's own instruction set,
// or false if one of them has no generated kernel that reads the workspace as it lies.
func (s *Stage) RecurrentStep(w task.Workspace) ([]Stage, bool) {
	// One step has a pixel for each sequence, so no cache block is at stake.
	anyCaches := Caches{L1: 32 << 10, L2: 1 << 20}
	var p Pipeline
	for i, t := range s.Op.(task.Recurrent).Step(w) {
		c := Defaults(t, s.ISA, Core{Caches: anyCaches})[0]
		if c.ISA == asm.Go != (s.ISA == asm.Go) || !p.Append(t, c) || len(p.Stages) != i+1 {
			return nil, false
		}
	}
	return p.Stages, true
}

func recurrentFits(p *Pipeline, s Stage) bool {
	_, ok := s.RecurrentStep(task.WorkspaceOf(&s.Task))
	return ok && p.add(s)
}

// recurrentCost counts the weights too, which each step reads again from L2 or beyond.
func recurrentCost(s *Stage) float64 {
	const callCycles, weightBytesPerCycle = 40, 24
	parts, _ := s.RecurrentStep(task.WorkspaceOf(&s.Task))
	step := float64(s.In[0].Shape[task.H]*s.In[0].Shape[task.W]) / 8
	for i := range parts {
		step += callCycles + max(parts[i].Cycles(), float64(parts[i].WeightBytes())/weightBytesPerCycle)
	}
	return step * float64(s.In[0].Shape[task.C])
}
