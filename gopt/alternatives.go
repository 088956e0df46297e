package gopt

import (
	"context"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Strategy is a simpler way to choose formats than solving for them.
type Strategy string

// The strategies.
const (
	// BaseOnly keeps everything in the base format, and fuses nothing.
	BaseOnly Strategy = "base format"
	// SingleFormat is what Options.Prefer does.
	SingleFormat Strategy = "single format"
	// Greedy gives each node in turn its cheapest choice, given the formats of its inputs.
	Greedy Strategy = "greedy"
)

// Alternative is what a strategy achieves under the same costs.
type Alternative struct {
	Strategy Strategy
	// Format is empty for Greedy.
	Format formats.Format
	// Cost is in microseconds.
	Cost      float64
	Relayouts int
}

// Alternatives solves again for the base format, for each single format that some node can
// use, and greedily. A strategy that leads to no plan is left out. It gives up, with ctx's error, once ctx is done.
func (r *Result) Alternatives(ctx context.Context) (_ []Alternative, err error) {
	defer panics.Catch(&err)
	if !r.isOptimized() {
		return nil, errNoResult
	}
	var list []Alternative
	add := func(strategy Strategy, f formats.Format, p *plan) {
		if !math.IsInf(p.Cost, 1) {
			list = append(list, Alternative{strategy, f, microseconds(p.Cost), p.relayouts()})
		}
	}
	base, err := r.legal.inBaseFormat().trySolve(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", BaseOnly, err)
	}
	add(BaseOnly, r.legal.context.base, base)
	for _, f := range r.legal.context.available {
		narrow, used := r.legal.preferring(f)
		if used {
			single, err := narrow.trySolve(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s %s: %w", SingleFormat, f, err)
			}
			add(SingleFormat, f, single)
		}
	}
	greedy, err := solver.Greedy(r.legal.problem())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Greedy, err)
	}
	if r.legal.maxBytes == nil || greedy.Bytes <= *r.legal.maxBytes {
		add(Greedy, "", &plan{greedy, r.legal})
	}
	return list, nil
}
