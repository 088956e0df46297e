package gopt

import (
	"errors"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
)

// Result is a planned graph and what is known about it. Costs are in microseconds.
// Only [Optimize] makes one: the methods of any other, or of nil, return an error or else
// nothing. They expect Graph to be unchanged, so edit a Clone.
type Result struct {
	Graph *graph.Graph
	// Cost is the sum over Graph's nodes and those of their bodies. No plan costs less than LowerBound, but for those in LeftOut.
	Cost, LowerBound float64
	// BaseCost is that of the best plan with every node in the base format and no fusion, or +Inf if there is none.
	BaseCost float64
	// Optimal reports that Cost meets LowerBound.
	Optimal bool
	// Base is the context's base format, and Prefer repeats the option.
	Base, Prefer formats.Format
	// Notices are for the user, a sentence each.
	Notices []string
	// LeftOut names the choices that a setting or a limit kept from the solver, a phrase for each.
	// The bound covers all other devices, formats, fusions and routes.
	LeftOut []string
	// Folded lists, by node, the model's other nodes that the solver chose to fuse into it, as post-ops or padding.
	Folded map[string][]string
	// Classes is nil unless the graph has Ranges. The other fields are then those of the last class, which is the
	// largest, but Graph covers all the ranges, with the other classes' plans as its own Classes.
	Classes []Class

	legal, searched *space // searched is what Pins and Prefer leave of legal
	pinned          *space
	plan            *plan
	// open is the plan that a class's Graph was bound from.
	open *graph.Graph
	// borders holds the If or the Loop that each border in the plan belongs to, by name.
	borders map[string]*graph.Node
	// unlimited is nil, or the faster plan that the memory limit has ruled out.
	unlimited *plan
	job       *job
}

var errNoResult = errors.New("the result did not come from Optimize")

func (r *Result) isOptimized() bool { return r != nil && r.plan != nil }

// Relayouts returns the number of Relayout nodes, transfers included.
func (r *Result) Relayouts() int {
	if !r.isOptimized() {
		return 0
	}
	return r.plan.relayouts()
}

// PeakBytes returns the most bytes that values take at once when the nodes run in order, over all
// the devices named, or over every device if none is. A value counts, padding included, from the node that
// writes it to the last that reads it. Inputs count from the start, and outputs to the end. Constants,
// weights and fused values do not count, and no two values are taken to share memory.
func (r *Result) PeakBytes(devices ...graph.Device) (peak int64) {
	if !r.isOptimized() || r.Graph == nil {
		return 0
	}
	if r.Classes != nil {
		return r.Classes[len(r.Classes)-1].PeakBytes(devices...)
	}
	return peakBytes(r.Graph, devices)
}

func peakBytes(g *graph.Graph, devices []graph.Device) (peak int64) {
	size := func(v *graph.Value) int64 {
		if v.Fused || isConstant(v.Producer) || len(devices) > 0 && !slices.Contains(devices, v.Device) {
			return 0
		}
		return int64(v.Bytes())
	}
	// Going backwards, a value comes alive at its last reader and dies at its producer.
	var alive int64
	met := map[*graph.Value]bool{}
	meet := func(values ...*graph.Value) {
		for _, v := range values {
			if !met[v] {
				met[v], alive = true, alive+size(v)
			}
		}
		peak = max(peak, alive)
	}
	for _, port := range g.Outputs {
		meet(port.Value)
	}
	for _, n := range slices.Backward(g.Nodes) {
		meet(slices.Concat(n.Inputs, n.Outputs)...)
		for _, body := range n.Bodies() {
			peak = max(peak, alive+peakBytes(body, devices))
		}
		for _, v := range n.Outputs {
			alive -= size(v)
		}
	}
	for _, port := range g.Inputs {
		meet(port.Value)
	}
	return peak
}

// Problem returns what the solver was asked, with costs in nanoseconds. Ports are nodes called
// input:NAME and output:NAME. Nodes that could be fused are one, whose choices are
// the best ways to run them all. It shares memory with r, and must not be changed.
func (r *Result) Problem() *solver.Problem {
	if !r.isOptimized() {
		return nil
	}
	return r.searched.problem()
}
