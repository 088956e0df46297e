package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func recurrent() family {
	return family{name: "recurrent", op: reflect.TypeFor[task.Recurrent](), fits: recurrentFits, cycles: recurrentCost, portableCycles: recurrentCost}
}

// recurrentStep returns the stages of one step of a Recurrent, on the stage's own instruction set,
// or nil if one of them has no generated kernel that reads the workspace as it lies.
func (s *Stage) recurrentStep() []Stage {
	if s.Step != nil {
		return s.Step
	}
	// One step has a pixel for each sequence, so no cache block is at stake.
	anyCaches := Caches{L1: 32 << 10, L2: 1 << 20}
	tasks := s.Op.(task.Recurrent).Step(task.WorkspaceOf(&s.Task))
	p := Pipeline{Stages: make([]Stage, 0, len(tasks))}
	for i := range tasks {
		c := AppendDefaults(make([]Choice, 0, 4), &tasks[i], s.ISA, Core{Caches: anyCaches})[0]
		if c.ISA == asm.Go != (s.ISA == asm.Go) || !p.Append(tasks[i], c) || len(p.Stages) != i+1 {
			return nil
		}
	}
	return p.Stages
}

func recurrentFits(p *Pipeline, s Stage) bool {
	s.Step = s.recurrentStep()
	return s.Step != nil && p.add(s)
}

// recurrentCost counts the weights too, which each step reads again from L2 or beyond.
func recurrentCost(s *Stage) float64 {
	const callCycles, weightBytesPerCycle = 40, 24
	parts := s.recurrentStep()
	step := float64(s.In[0].Shape[task.H]*s.In[0].Shape[task.W]) / 8
	for i := range parts {
		step += callCycles + max(parts[i].Cycles(), float64(parts[i].WeightBytes())/weightBytesPerCycle)
	}
	return step * float64(s.In[0].Shape[task.C])
}
