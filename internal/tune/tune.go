// Package tune plans a graph on times measured here.
//
// A kernel is timed where it will run: inside a whole run, with its input fresh from its producer
// and its weights as cold as the rest of the network leaves them. One run thus times a kernel for
// every node. Single-format plans give the first times. After that the solver is let loose on
// hopeful guesses for whatever has no time yet, and what it picks is timed with each of its knob
// settings, until it picks nothing new.
package tune

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options says where and whether to measure.
type Options struct {
	Machine profiles.Machine
	// Profile is the file of measurements. The default is in the user's cache folder.
	Profile string
	// Measure, if false, uses only what the profile holds.
	Measure bool
	// Progress and Notice may be nil. The total may grow.
	Progress func(done, total int)
	Notice   func(string)

	// heatTime is how long each plan runs in a heat. Tests shorten it.
	heatTime time.Duration
}

// Factors on the predicted cost of what has not been measured.
const (
	hopeful = 0.88
	wary    = 1.5
)

const (
	rounds = 4
	// trialsPerRound bounds the knob settings that one round tries for a node.
	trialsPerRound = 8
	// heat is how many plans race the yardstick at a time, which bounds the memory for their weights.
	heat            = 4
	defaultHeatTime = 100 * time.Millisecond
	// finalHeats is how many heats long the final is.
	finalHeats = 4
)

type tuner struct {
	Options
	source    *graph.Graph
	layouts   *gopt.LayoutTransformContext
	pass      gopt.Options
	catalogue *profiles.Catalogue
	records   *records
	inputs    []*graph.Tensor

	// untuned is the yardstick that every time is measured against, and yard its own time.
	untuned     *gopt.Result
	yard        float64
	done, total int
}

// Optimize is gopt.Optimize on measured costs. What it has measured is saved even if ctx is cancelled.
func Optimize(ctx context.Context, g *graph.Graph, c *gopt.LayoutTransformContext, pass gopt.Options, o Options) (*gopt.Result, error) {
	o.heatTime = cmp.Or(o.heatTime, defaultHeatTime)
	t := &tuner{Options: o, source: g, layouts: c, pass: pass}
	file, err := t.open()
	if err != nil {
		return nil, err
	}
	if t.untuned, err = t.plan(t.catalogue, pass.Prefer); err != nil {
		return nil, err
	}
	model := t.modelKey()
	if _, finished := t.records.Models[model]; !finished && o.Measure {
		if err := errors.Join(t.measure(ctx, model), file.save(t.records)); err != nil {
			return nil, err
		}
	}
	switch outcome, finished := t.records.Models[model]; {
	case len(t.records.Sites) == 0:
		return t.untuned, nil
	case !finished:
		return t.plan(t.costs(1, 1), pass.Prefer)
	case outcome.Tuned:
		return t.plan(t.costs(wary, outcome.Scale), pass.Prefer)
	default:
		return t.plan(scaled{t.catalogue, outcome.Scale}, pass.Prefer)
	}
}

func (t *tuner) open() (file store, err error) {
	if t.catalogue, err = profiles.Analytic(t.Machine); err != nil {
		return file, err
	}
	if t.Notice == nil {
		t.Notice = func(string) {}
	}
	if t.Progress == nil {
		t.Progress = func(int, int) {}
	}
	if file = (store{t.Profile, machineKey(t.Machine), t.Notice}); file.path == "" {
		if file.path, err = defaultPath(); err != nil {
			return file, err
		}
	}
	t.records, err = file.load()
	return file, err
}

func (t *tuner) plan(model profiles.CostModel, prefer formats.Format) (*gopt.Result, error) {
	pass := t.pass
	pass.Costs, pass.Prefer = model, prefer
	return gopt.Optimize(t.source, t.layouts, pass)
}

// site is a node of a plan that has a kernel to time.
type site struct {
	profiles.Site
	node      int
	signature string
}

func (t *tuner) sites(g *graph.Graph) (sites []site) {
	inPlace := lower.InPlace(g)
	for i, n := range g.Nodes {
		s := profiles.SiteOf(n)
		if s.InPlace = inPlace[n]; n.Plan.Kernel != profiles.View {
			if signature := t.catalogue.Signature(s); signature != "" {
				sites = append(sites, site{s, i, signature})
			}
		}
	}
	return sites
}

// modelKey tells apart whatever could be tuned to a different plan.
func (t *tuner) modelKey() string {
	text := fmt.Append(nil, t.pass.Prefer, t.layouts.BaseFormat(), t.layouts.TensorFormats())
	for _, kind := range t.layouts.Kinds() {
		text = fmt.Append(text, kind, t.layouts.Formats(kind))
	}
	for _, s := range t.sites(t.untuned.Graph) {
		text = fmt.Append(text, s.node, s.signature)
	}
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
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
	return &costs{t.catalogue, t.records, measured, guess, scale, familiar, map[string]profiles.Kernel{}}
}

func (t *tuner) measure(ctx context.Context, model string) error {
	plans, err := t.openingPlans()
	if err != nil {
		return err
	}
	t.total = len(plans) + rounds*trialsPerRound + 1
	for round := 0; ; round++ {
		if err := t.timeAll(ctx, plans); err != nil {
			return err
		}
		if round == rounds {
			break
		}
		guess := hopeful + (1-hopeful)*float64(round)/rounds
		r, err := t.plan(t.costs(guess, 1), t.pass.Prefer)
		if err != nil {
			return err
		}
		plans = t.variations(r.Graph)
		t.total -= trialsPerRound - len(plans)
	}
	return t.final(ctx, model)
}

// openingPlans returns the plan for each single format, with fusion and without.
func (t *tuner) openingPlans() ([]*graph.Graph, error) {
	plans, preferred := []*graph.Graph{t.untuned.Graph}, t.layouts.TensorFormats()
	if t.pass.Prefer != "" {
		preferred = []formats.Format{t.pass.Prefer}
	}
	for _, f := range preferred {
		for _, model := range []profiles.CostModel{t.catalogue, unfused{t.catalogue}} {
			r, err := t.plan(model, f)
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
		if _, seen := untried[s.signature]; !seen {
			untried[s.signature] = c.untried(s.Site, s.signature)
		}
	}
	for range trialsPerRound {
		next, changed := g.Clone(), map[string]bool{}
		for _, s := range sites {
			if names := untried[s.signature]; len(names) > 0 {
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
	for group := range slices.Chunk(plans, heat) {
		entrants, entered := []*graph.Graph{t.untuned.Graph}, map[[2]string]bool{}
		for _, g := range group {
			novel := false
			for _, s := range t.sites(g) {
				key := [2]string{s.signature, g.Nodes[s.node].Plan.Kernel}
				_, measured := t.records.Sites[key[0]][key[1]]
				novel, entered[key] = novel || !measured && !entered[key], true
			}
			if novel {
				entrants = append(entrants, g)
			}
		}
		if len(entrants) > 1 {
			trials, err := t.race(ctx, entrants, t.heatTime, true)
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

// record keeps each node's time as a share of the yardstick's in the same turn, so that a
// machine whose speed drifts gives times that still compare.
func (t *tuner) record(trials []*trial) {
	yardstick := trials[0]
	if t.yard == 0 {
		t.yard = t.firstYard(yardstick)
	}
	samples := map[[2]string][]float64{}
	for _, tr := range trials {
		for _, s := range t.sites(tr.graph) {
			key := [2]string{s.signature, tr.graph.Nodes[s.node].Plan.Kernel}
			samples[key] = append(samples[key], t.yard*ratio(tr.nodes[s.node], yardstick.totals))
		}
	}
	for key, times := range samples {
		if earlier, ok := t.records.Sites[key[0]][key[1]]; ok {
			times = append(times, earlier)
		}
		t.records.add(key[0], key[1], float64(float32(median(times))))
	}
}

// firstYard returns the yardstick's time, on the scale of the times that the profile already has.
func (t *tuner) firstYard(yardstick *trial) float64 {
	then, now, total := 0.0, 0.0, median(yardstick.totals)
	for _, s := range t.sites(yardstick.graph) {
		if earlier, ok := t.records.Sites[s.signature][yardstick.graph.Nodes[s.node].Plan.Kernel]; ok {
			then, now = then+earlier, now+median(yardstick.nodes[s.node])
		}
	}
	if now < total/4 || then == 0 {
		return total
	}
	return total * then / now
}

// final keeps the tuned plan only if whole runs of it are no slower.
func (t *tuner) final(ctx context.Context, model string) error {
	tuned, err := t.plan(t.costs(wary, 1), t.pass.Prefer)
	if err != nil {
		return err
	}
	trials, err := t.race(ctx, []*graph.Graph{t.untuned.Graph, tuned.Graph}, finalHeats*t.heatTime, false)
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
