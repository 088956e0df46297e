package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func attention() family {
	f := family{name: "attention", op: reflect.TypeFor[task.Attention](), fits: attentionFits, broadcasts: true}
	f.cycles, f.portableCycles = attentionCost, attentionPortableCost
	f.calls = func(s *Stage) int { return s.Out.Shape[task.N] }
	f.prepare = func(s *Stage) bool {
		if s.In[0].DType == formats.BFloat16 {
			s.KR = 2
		}
		for _, step := range s.Op.(task.Attention).Steps() {
			s.Temps = max(s.Temps, recipe.SizeOf(step).Temps+1)
		}
		return true
	}
	f.leastISA = func(s *Stage) asm.ISA {
		if s.ScoreStep() > 0 {
			return s.ISA
		}
		return vectorISA(s)
	}
	f.knobs = &knobRules{fit: gemmKnobsFit, variants: attentionVariants, choose: func(s *Stage, core Core) {
		s.setAttentionDefaults(core.Caches)
		if s.inTwoPasses(core) {
			s.MR = task.CeilDiv(fewAccumulators, s.NR)
		}
	}}
	return f
}
