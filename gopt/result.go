package gopt

import (
	"errors"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
)

// Result is a planned graph and what is known about it. Costs are in microseconds.
// Only [Optimize] makes one: the methods of any other, or of nil, return an error or else
// nothing. They expect Graph to be unchanged, so edit a Clone.
type Result struct {
	Graph *graph.Graph
	// Cost is the sum over Graph's nodes. No plan that honours Prefer costs less than LowerBound.
	Cost, LowerBound float64
	// BaseCost is that of the best plan in the base format with no fusion, or +Inf if there is none.
	BaseCost float64
	// Optimal reports that Cost meets LowerBound.
	Optimal bool
	// Base is the context's base format, and Prefer repeats the option.
	Base, Prefer formats.Format
	// Notices are for the user, a sentence each.
	Notices []string

	legal, searched *space // searched is what Prefer leaves of legal
	plan            *plan
}

var errNoResult = errors.New("the result did not come from Optimize")

func (r *Result) isOptimized() bool { return r != nil && r.plan != nil }

// Relayouts returns the number of Relayout nodes, transfers included.
func (r *Result) Relayouts() int {
	if !r.isOptimized() {
		return 0
	}
	return relayoutCount(r.plan.Solution)
}

func relayoutCount(s *solver.Solution) (count int) {
	for _, tree := range s.Relayouts {
		count += len(tree)
	}
	return count
}

// Problem returns what the solver was asked, with costs in nanoseconds. Ports are nodes called
// input:NAME and output:NAME. It shares memory with r, and must not be changed.
func (r *Result) Problem() *solver.Problem {
	if !r.isOptimized() {
		return nil
	}
	return r.searched.problem()
}
