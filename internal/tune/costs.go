package tune

import (
	"cmp"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/profiles"
)

// machineModel is what the pass asks of an analytic model besides its prices.
type machineModel interface {
	profiles.Restructurer
	profiles.MachineModel
	profiles.MemoryTrader
}

// costs is a cost model that prefers measurements to predictions.
type costs struct {
	machineModel
	analytic *profiles.AnalyticModel
	*records
	// ratios turns a family's predictions into this machine's times, and guess is a further
	// factor on them: under 1 to draw the solver to what has not been tried, over 1 to keep it away.
	ratios map[string]float64
	guess  float64
	scale  float64
	// familiar holds the untuned plan's sites, which another must beat by the margin.
	familiar map[string]bool
	known    map[string]profiles.Kernel
}

// costs fits the predictions to the times that the untuned plan's kernels took.
func (t *tuner) costs(guess, scale float64) *costs {
	measured, predicted := map[string]float64{"": 1e-3}, map[string]float64{"": 1e-3}
	familiar := map[string]bool{}
	for _, s := range t.sites(t.untuned.Graph) {
		familiar[s.signature] = true
		plan := t.untuned.Graph.Nodes[s.node].Plan
		if microseconds, ok := t.records.Sites[s.signature][plan.Kernel]; ok {
			for _, family := range []string{"", familyOf(plan.Kernel)} {
				measured[family], predicted[family] = measured[family]+microseconds, predicted[family]+plan.Cost
			}
		}
	}
	for family := range measured {
		measured[family] /= predicted[family]
	}
	return &costs{t.analytic, t.analytic, t.records, measured, guess, scale, familiar, map[string]profiles.Kernel{}}
}

// margin is how much faster than what the rules chose another choice must be, to be more than noise.
const margin = 0.98

func familyOf(kernel string) string {
	family, _, _ := strings.Cut(kernel, "/")
	return family
}

// Kernel implements profiles.CostModel.
func (c *costs) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	site := c.analytic.Signature(s)
	if k, ok := c.known[site]; ok {
		return k, true
	}
	k, ok := c.analytic.Kernel(s)
	if !ok || site == "" {
		return k, ok
	}
	best, measured := c.best(s, site)
	if measured {
		k = best
		if c.guess < 1 && len(c.untried(s, site)) > 0 {
			k.Cost *= (1 + c.guess) / 2
		}
	} else {
		k.Cost = c.predicted(k)
	}
	k.Cost *= c.scale
	if !c.familiar[site] {
		k.Cost /= margin
	}
	c.known[site] = k
	return k, true
}

// predicted returns the time on this machine of a kernel that has not been measured.
func (c *costs) predicted(k profiles.Kernel) float64 {
	return k.Cost * (cmp.Or(c.ratios[familyOf(k.Name)], c.ratios[""]) * c.guess)
}

// Tradeoffs implements profiles.MemoryTrader.
func (c *costs) Tradeoffs(s profiles.Site) []profiles.Kernel {
	kernels, times := c.machineModel.Tradeoffs(s), c.Sites[c.analytic.Signature(s)]
	for i, k := range kernels {
		kernels[i].Cost = cmp.Or(times[k.Name], c.predicted(k)) * c.scale / margin
	}
	slices.SortStableFunc(kernels, func(a, b profiles.Kernel) int { return cmp.Compare(a.Cost, b.Cost) })
	return kernels
}

// best returns the fastest kernel that has been measured. It walks from the analytic model's offers
// through their variants, so a name that the analytic model does not know is never taken from the file.
func (c *costs) best(s profiles.Site, site string) (best profiles.Kernel, ok bool) {
	times := c.Sites[site]
	if len(times) == 0 {
		return best, false
	}
	for candidates := c.analytic.Kernels(s); len(candidates) > 0; {
		before := best.Name
		for _, k := range candidates {
			t, measured := times[k.Name]
			if measured && (!ok || t < margin*best.Cost) {
				best, ok = profiles.Kernel{Name: k.Name, Cost: t, WeightBytes: k.WeightBytes}, true
			}
		}
		candidates = nil
		if best.Name != before {
			candidates = c.analytic.Variants(s, best.Name)
		}
	}
	return best, ok
}

// untried returns the kernels that are still worth timing at a site: the algorithms that have
// a chance, and then the neighbours of the best so far.
func (c *costs) untried(s profiles.Site, site string) (names []string) {
	const hopeless = 2
	offered := c.analytic.Kernels(s)
	candidates := slices.DeleteFunc(slices.Clone(offered), func(k profiles.Kernel) bool { return k.Cost > hopeless*offered[0].Cost })
	if best, ok := c.best(s, site); ok {
		candidates = append(candidates, c.analytic.Variants(s, best.Name)...)
	}
	for _, k := range candidates {
		if _, ok := c.Sites[site][k.Name]; !ok && !slices.Contains(names, k.Name) {
			names = append(names, k.Name)
		}
	}
	return names
}

// unfused refuses every fusion.
type unfused struct{ machineModel }

func (u unfused) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	if s.FusedIn || s.FusedOut || s.SummedIn || s.SummedOut {
		return profiles.Kernel{}, false
	}
	return u.machineModel.Kernel(s)
}

// scaled multiplies every cost, which leaves the best plan as it is.
type scaled struct {
	machineModel
	by float64
}

func (m scaled) Kernel(s profiles.Site) (profiles.Kernel, bool) {
	k, ok := m.machineModel.Kernel(s)
	k.Cost *= m.by
	return k, ok
}

func (m scaled) Tradeoffs(s profiles.Site) []profiles.Kernel {
	kernels := m.machineModel.Tradeoffs(s)
	for i := range kernels {
		kernels[i].Cost *= m.by
	}
	return kernels
}
