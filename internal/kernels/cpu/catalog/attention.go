package catalog

import (
	"reflect"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/recipe"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// An Attention's GEMMs have the queries as their N. So NR is its vectors of queries in a block,
// MR the keys, and then the value channels, in a register tile, and MC the keys in a block.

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

// attentionFits takes queries, keys and values of one type. In bfloat16 the keys are read in place, as pairs.
func attentionFits(p *Pipeline, s Stage) bool {
	queries, keys, values := &s.In[0], &s.In[1], &s.In[2]
	if keys.DType != queries.DType || values.DType != queries.DType || s.KR > 1 && (!inWords(keys, s.KR) || !values.Adjacent(task.C)) {
		return false
	}
	if s.traits.AMX && s.ScoreStep() == 0 {
		return false
	}
	return s.All(0, func(v *task.View) bool { return v.DType == formats.Float32 || v.DType == formats.BFloat16 }) && p.add(s)
}

// ScoreStep returns the words of a key that a product on AMX takes, or 0 if the Attention does not
// suit AMX. They divide the key, which is read in place.
func (s *Stage) ScoreStep() int {
	keys := &s.In[1]
	words := keys.Shape[task.C] / 2
	for step := min(words, asm.TmmWords); s.KR == 2 && s.Lanes == asm.TmmWords && keys.Block == 1 && step >= max(min(words, 4), 1); step-- {
		if words%step == 0 {
			return step
		}
	}
	return 0
}

func (s *Stage) setAttentionDefaults(caches Caches) {
	vectors := task.CeilDiv(s.Out.Shape[task.W], s.Lanes)
	s.NR = min(3, vectors)
	if vectors%4 == 0 && vectors%3 != 0 && s.traits.Vecs > 16 { // no narrow block is left over
		s.NR = 4
	}
	if s.traits.AMX {
		s.NR = min(amxNR, vectors)
	}
	s.MR = s.MaxMR(s.NR)
	// A block's scores stay in L1, unless a long sequence would then take too many calls.
	room, keys := caches.L1*3/4, s.In[1].Shape[task.W]
	if keys > 2048 {
		room = caches.L2 / 4
	}
	s.MC = min(max(room/(4*s.NR*s.Lanes), s.MR), maxMC)
}

// attentionVariants returns the changes of knobs that are worth timing.
func attentionVariants(s *Stage) []func(s *Stage) {
	withNR := func(nr int) func(s *Stage) { return func(s *Stage) { s.NR, s.MR = nr, s.MaxMR(nr) } }
	changes := []func(s *Stage){withNR(2), withNR(4)}
	if s.In[1].Shape[task.W] > s.MC/2 {
		changes = append(changes, func(s *Stage) { s.MC /= 2 }, func(s *Stage) { s.MC *= 2 })
	}
	return changes
}

func attentionCost(s *Stage) float64 {
	op, shape := s.Op.(task.Attention), s.Out.Shape
	vectors := float64(shape[task.N] * shape[task.H] * task.CeilDiv(shape[task.W], s.Lanes))
	channels, keys := float64(s.In[0].Shape[task.C]+shape[task.C]), float64(s.In[1].Shape[task.W])
	const softmax, mask, softcap, transposition = 9, 1, 12, 4
	steps := float64(mask * op.Masks)
	if op.Causal {
		steps += mask
	}
	if op.Softcap != 0 {
		steps += softcap
	}
	products := 1.06 * channels / issueWidth / float64(s.KR)
	if s.traits.AMX {
		products = 2 + channels/20
	}
	return vectors * (keys*(products+softmax+steps) + transposition*channels)
}

func attentionPortableCost(s *Stage) float64 {
	depth, valueDepth := float64(s.In[0].Shape[task.C]), float64(s.Out.Shape[task.C])
	return s.portableCycles(float64(s.In[1].Shape[task.W]) * (2*(depth+valueDepth) + 40) / valueDepth)
}
