// Package gopt chooses the format and the kernel of every node in a graph, so that kernel time
// plus relayout time is least, and rewrites the graph to match.
//
// Legality, choice and rewriting are three steps. A [LayoutTransformContext], the operators'
// layout rules and a cost model together give each node its choices. Package solver picks one
// for each. The rewrite then inserts relayouts wherever a value is written in one format and read
// in another. Any legal pick computes the same values, so wrong costs can only cost time.
//
// The package links no kernel.
package gopt

import (
	"fmt"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unplan"
	"github.com/layoutopt/layoutopt/internal/simplify"
	"github.com/layoutopt/layoutopt/profiles"
)

// Options tune [Optimize]. The zero value suits a built-in target.
type Options struct {
	// Costs says which kernels exist and what they cost. The default is the target's analytic model.
	Costs profiles.CostModel
	// Prefer makes every node write that format if it has a kernel that can, whatever it costs.
	Prefer formats.Format
	// Precision, if Float16, has a GPU store its activations and weights in that. Sums stay float32.
	Precision formats.DType
	// Budget limits the solver's work, as in [solver.Options].
	Budget int
	// MaxMemory limits the bytes that folding constants may take. 0 means 8 GiB.
	MaxMemory int64
	// KeepOperators skips simplification: the result has the same nodes, and relayouts.
	KeepOperators bool
}

// Optimize returns the cheapest plan for g, which it leaves untouched. If g is already planned,
// its relayouts are dropped first, so optimizing a result again changes nothing.
//
// Values and ports keep their names. A relayout is named after its value and its destination,
// as in conv1@NHWC. A port in formats.Any stays so, and its value has the format that was chosen.
func Optimize(g *graph.Graph, c *LayoutTransformContext, o Options) (*Result, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	o, err := o.completed(c.target)
	if err != nil {
		return nil, err
	}
	if err := g.Verify(); err != nil {
		return nil, err
	}
	r := &Result{Base: c.base, Prefer: o.Prefer, Notices: misspeltKinds(c, g)}
	// Simplifying a plan in float16 would only push its conversions about.
	simplifies := !o.KeepOperators && !plannedInHalves(g, c.device)
	g = g.Clone()
	unplan.Strip(g)
	if simplifies {
		if err := simplify.Run(g, simplify.Options{MaxMemory: o.MaxMemory}); err != nil {
			return nil, err
		}
	}
	if err := applyPrecision(g, c.device, o); err != nil {
		return nil, err
	}
	if r.legal, err = survey(g, c.snapshot(), o.Costs, o.Budget); err != nil {
		return nil, err
	}
	if err := r.choose(); err != nil {
		return nil, fmt.Errorf("planning for %s: %w", c.target, err)
	}
	r.Graph = r.searched.rewrite(r.plan)
	if err := r.Graph.Verify(); err != nil {
		return nil, fmt.Errorf("the rewritten graph: %w", err)
	}
	return r, nil
}

// completed checks the options and fills in the defaults.
func (o Options) completed(target profiles.Target) (_ Options, err error) {
	if o.Prefer != "" {
		if err := checkFormat(o.Prefer); err != nil {
			return o, fmt.Errorf("prefer: %w", err)
		}
	}
	if o.Costs == nil {
		if o.Costs, err = profiles.Analytic(profiles.Machine{Target: target}); err != nil {
			return o, fmt.Errorf("no cost model was given, and none is built in: %w", err)
		}
	}
	return o, nil
}

// choose settles the plan and its figures.
func (r *Result) choose() (err error) {
	r.searched = r.legal
	constrained := false
	if r.Prefer != "" {
		if r.searched, constrained = r.legal.preferring(r.Prefer); !constrained {
			r.Notices = append(r.Notices, fmt.Sprintf("no node can use the preferred format %s on %s", r.Prefer, r.legal.context.target))
		}
	}
	if r.plan, err = r.searched.solve(); err != nil {
		return err
	}
	bound := r.plan.LowerBound
	base, err := r.legal.inBaseFormat().trySolve()
	if err != nil {
		return err
	}
	// The base format wins a tie, and may beat a search that ran out of budget.
	if !constrained && base.Cost <= r.plan.Cost {
		r.plan = base
	}
	r.Cost, r.LowerBound, r.BaseCost = microseconds(r.plan.Cost), microseconds(bound), microseconds(base.Cost)
	r.Optimal = r.plan.Cost <= bound
	return nil
}
