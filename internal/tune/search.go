package tune

import (
	"context"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/profiles"
)

const (
	searchSteps = 4
	// trialsPerStep bounds the knob settings that one step of the search tries for a node.
	trialsPerStep = 8
	// plansPerRound is how many plans race the baseline at a time, which bounds the memory for their weights.
	plansPerRound    = 4
	defaultRoundTime = 100 * time.Millisecond
	// finalRounds is how many rounds long the final comparison is.
	finalRounds = 4
)

func (t *tuner) measure(ctx context.Context, model string) error {
	plans, err := t.openingPlans(ctx)
	if err != nil {
		return err
	}
	t.total = len(plans) + searchSteps*trialsPerStep + 1
	for step := 0; ; step++ {
		if err := t.timeAll(ctx, plans); err != nil {
			return err
		}
		if step == searchSteps {
			break
		}
		guess := optimistic + (1-optimistic)*float64(step)/searchSteps
		r, err := t.plan(ctx, t.costs(guess, 1), t.pass.Prefer)
		if err != nil {
			return err
		}
		plans = t.variations(r.Graph)
		t.total -= trialsPerStep - len(plans)
	}
	return t.final(ctx, model)
}

// openingPlans returns the plan for each single format, with fusion and without.
func (t *tuner) openingPlans(ctx context.Context) ([]*graph.Graph, error) {
	plans, preferred := []*graph.Graph{t.untuned.Graph}, t.layouts.TensorFormats()
	if t.pass.Prefer != "" {
		preferred = []formats.Format{t.pass.Prefer}
	}
	for _, f := range preferred {
		for _, model := range []profiles.CostModel{t.analytic, unfused{t.analytic}} {
			r, err := t.plan(ctx, model, f)
			if err != nil {
				return nil, err
			}
			plans = append(plans, r.Graph)
		}
	}
	return plans, nil
}

// variations returns copies of a plan in which nodes try the kernels that they have yet to.
// Nodes that are alike share the work.
func (t *tuner) variations(g *graph.Graph) (plans []*graph.Graph) {
	c, sites, untried := t.costs(1, 1), t.sites(g), map[string][]string{}
	for _, s := range sites {
		if _, ok := untried[s.signature]; !ok {
			untried[s.signature] = c.untried(s.Site, s.signature)
		}
	}
	for range trialsPerStep {
		next, changed := g.Clone(), map[string]bool{}
		for _, s := range sites {
			names := untried[s.signature]
			if len(names) > 0 {
				next.Nodes[s.node].Plan.Kernel, changed[s.signature] = names[0], true
			}
		}
		for signature := range changed {
			untried[signature] = untried[signature][1:]
		}
		if len(changed) > 0 {
			plans = append(plans, next)
		}
	}
	return plans
}

// timeAll times those of the plans that have a kernel with no time yet.
func (t *tuner) timeAll(ctx context.Context, plans []*graph.Graph) error {
	for group := range slices.Chunk(plans, plansPerRound) {
		candidates, entered := []*graph.Graph{t.untuned.Graph}, map[[2]string]bool{}
		for _, g := range group {
			novel := false
			for _, s := range t.sites(g) {
				key := [2]string{s.signature, g.Nodes[s.node].Plan.Kernel}
				_, measured := t.records.Sites[key[0]][key[1]]
				novel, entered[key] = novel || !measured && !entered[key], true
			}
			if novel {
				candidates = append(candidates, g)
			}
		}
		if len(candidates) > 1 {
			trials, err := t.timeInterleaved(ctx, candidates, t.roundTime, true)
			if err != nil {
				return err
			}
			t.record(trials)
		}
		t.done += len(group)
		t.Progress(t.done, t.total)
	}
	return nil
}

// final keeps the tuned plan only if whole runs of it are no slower.
func (t *tuner) final(ctx context.Context, model string) error {
	tuned, err := t.plan(ctx, t.costs(pessimistic, 1), t.pass.Prefer)
	if err != nil {
		return err
	}
	trials, err := t.timeInterleaved(ctx, []*graph.Graph{t.untuned.Graph, tuned.Graph}, finalRounds*t.roundTime, false)
	if err != nil {
		return err
	}
	o, kept, cost := outcome{}, trials[0], t.untuned.Cost
	if ratio(trials[1].totals, trials[0].totals) <= 1 {
		o.Tuned, kept, cost = true, trials[1], tuned.Cost
	}
	o.Scale = min(max(median(kept.totals)/max(cost, 1e-3), 1e-3), 1e3)
	t.records.Models[model] = o
	t.Progress(t.total, t.total)
	return nil
}
