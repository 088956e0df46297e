package gopt

// In bfloat16, how a float32 is stored is part of its label. A node converts as it reads and writes,
// and a relayout can convert too, so the solver chooses precision together with layout.

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// mayRound reports whether some of v's operands may be in bfloat16.
func (s *pricer) mayRound(v *fusion.Variant) bool {
	rule := lower.StorageOf(v.Op)
	if s.Precision != formats.BFloat16 || rule == lower.Float32Only || len(v.Inputs) == 0 || isConstant(v.Inputs[0].Producer) {
		return false
	}
	kept := func(name string) bool { return s.Constraints.Float32[name] }
	unfit := func(value *graph.Value) bool {
		return value.DType != formats.Float32 || value.Dynamic || rule == lower.AllAlike && isConstant(value.Producer)
	}
	return !kept(v.Name) && !slices.ContainsFunc(v.Others, kept) && !slices.ContainsFunc(v.Inputs, unfit) && !slices.ContainsFunc(v.Outputs, unfit)
}

// offerBFloat16 adds the choices at a site that read or write bfloat16. The inputs after the first,
// such as a residual, are stored as the output is.
func (s *pricer) offerBFloat16(u *unit, v *fusion.Variant, site profiles.Site) {
	if !s.mayRound(v) {
		return
	}
	const wide, narrow = formats.Float32, formats.BFloat16
	site.In, site.Out = slices.Clone(site.In), slices.Clone(site.Out)
	for _, types := range [...]struct{ first, rest formats.DType }{{narrow, narrow}, {wide, narrow}, {narrow, wide}} {
		if types.first != types.rest && lower.StorageOf(v.Op) == lower.AllAlike {
			break
		}
		for i, in := range v.Inputs {
			switch {
			case in == v.Inputs[0]:
				site.In[i].DType = types.first
			case !isConstant(in.Producer):
				site.In[i].DType = types.rest
			}
		}
		site.Out[0].DType = types.rest
		s.offerAt(u, v, &site, false)
	}
}
