// Package tune plans a graph on times measured here.
//
// A kernel is timed where it will run: inside a whole run, with its input fresh from its producer
// and its weights as cold as the rest of the network leaves them. One run thus times a kernel for
// every node. Single-format plans give the first times. After that the solver plans on
// optimistic guesses for whatever has no time yet, and what it picks is timed with each of its knob
// settings, until it picks nothing new.
package tune

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options says where and whether to measure.
type Options struct {
	Machine profiles.Machine
	// Profile is the file of measurements. The default is in the user's cache folder.
	Profile string
	// Measure, if false, uses only what the profile holds.
	Measure bool
	// Progress may be nil. The total may grow.
	Progress func(done, total int)
	Logger   *slog.Logger

	// roundTime is how long each plan runs in a round. Tests shorten it.
	roundTime time.Duration
}

// Factors on the predicted cost of what has not been measured.
const (
	optimistic  = 0.88
	pessimistic = 1.5
)

type tuner struct {
	Options
	source *graph.Graph
	// unbound holds the plans that have open extents. Each is measured at its typical size.
	unbound  map[*gopt.Result]*graph.Graph
	layouts  *gopt.LayoutTransformContext
	pass     gopt.Options
	analytic *profiles.AnalyticModel
	records  *records
	inputs   []*graph.Tensor

	// untuned is the baseline that every time is measured against, and baselineTime its own time.
	untuned      *gopt.Result
	baselineTime float64
	done, total  int
}

// Optimize is gopt.Optimize on measured costs. What it has measured is saved even if ctx is cancelled.
func Optimize(ctx context.Context, g *graph.Graph, c *gopt.LayoutTransformContext, pass gopt.Options, o Options) (*gopt.Result, error) {
	if g.Ranges != nil && pass.Typical == nil {
		pass.Folded = cmp.Or(pass.Folded, new(memo.Memo))
		return gopt.OptimizeClasses(g, func(typical []formats.Shape) (*gopt.Result, error) {
			pass.Typical = typical
			return Optimize(ctx, g, c, pass, o)
		})
	}
	o.roundTime = cmp.Or(o.roundTime, defaultRoundTime)
	t := &tuner{Options: o, source: g, layouts: c, pass: pass, unbound: map[*gopt.Result]*graph.Graph{}}
	r, err := t.tune(ctx)
	if t.unbound[r] != nil {
		r.Graph = t.unbound[r]
	}
	return r, err
}

func (t *tuner) tune(ctx context.Context) (*gopt.Result, error) {
	o, pass := t.Options, t.pass
	t.pass.MaxBytes = 0 // which holds for the last plan alone, and not for those that are timed
	file, err := t.open()
	if err != nil {
		return nil, err
	}
	if t.untuned, err = t.plan(ctx, t.analytic, pass.Prefer); err != nil {
		return nil, err
	}
	model := t.modelKey()
	if _, ok := t.records.Models[model]; !ok && o.Measure {
		if err := errors.Join(t.measure(ctx, model), file.save(t.records)); err != nil {
			return nil, err
		}
	}
	outcome, finished := t.records.Models[model]
	t.pass.MaxBytes = pass.MaxBytes
	switch {
	case len(t.records.Sites) == 0 && pass.MaxBytes == 0:
		return t.untuned, nil
	case len(t.records.Sites) == 0:
		return t.plan(ctx, t.analytic, pass.Prefer)
	case !finished:
		return t.plan(ctx, t.costs(1, 1), pass.Prefer)
	case outcome.Tuned:
		return t.plan(ctx, t.costs(pessimistic, outcome.Scale), pass.Prefer)
	default:
		return t.plan(ctx, scaled{t.analytic, outcome.Scale}, pass.Prefer)
	}
}

func (t *tuner) open() (file store, err error) {
	if t.analytic, err = profiles.Analytic(t.Machine); err != nil {
		return file, err
	}
	if t.Progress == nil {
		t.Progress = func(int, int) {}
	}
	file = (store{t.Profile, machineKey(t.Machine), t.Logger})
	if file.path == "" {
		if file.path, err = defaultPath(); err != nil {
			return file, err
		}
	}
	t.records, err = file.load()
	return file, err
}

func (t *tuner) plan(ctx context.Context, model profiles.CostModel, prefer formats.Format) (*gopt.Result, error) {
	pass := t.pass
	pass.Costs, pass.Prefer = model, prefer
	r, err := gopt.OptimizeContext(ctx, t.source, t.layouts, pass)
	if err == nil && r.Graph.IsOpen() {
		t.unbound[r] = r.Graph
		r.Graph, err = r.Graph.Bind(pass.Typical...)
	}
	return r, err
}
