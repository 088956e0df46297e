package gopt

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// A space is a set of plans for one graph: the solver's problem, and what its numbers mean.
// It is never changed once it is built, so narrower spaces share its parts.
type space struct {
	graph   *graph.Graph // unplanned
	given   *graph.Graph // before it was simplified
	context *LayoutTransformContext
	budget  int
	// weighsBytes is as in job, and maxBytes as in the problem.
	weighsBytes bool
	maxBytes    *int64
	labels      *labelTable
	tensors     []solver.Tensor
	// tables holds the conversions of each value that has any, a group's private values included.
	tables map[*graph.Value]*relayoutTable
	values []*graph.Value // by tensor
	// units holds the graph's inputs, its nodes with producers first, and its outputs.
	units []unit
	// leftOut is as in Result.
	leftOut []string
}

// A unit of choice is one node of the solver's problem: a port, a node, or a group of nodes that could be fused.
type unit struct {
	name            string
	node            *graph.Node // nil for a port
	inputs, outputs []int       // indices into tensors
	// choices are the ways to place it, or for a group each of its variants.
	choices []*choice
	// The solver picks among a group's covers, which are made of its choices.
	group  *fusion.Group
	covers []*cover
	// heldOnDevice says that the placement kept it, or one of its variants, from the CPU.
	heldOnDevice bool
}

// A choice is one way to place a port or one node. The solver's cost is in whole nanoseconds, which
// add up exactly. The plan's is the same, in microseconds.
type choice struct {
	solver.Choice
	variant             *fusion.Variant // nil for a port
	plan                graph.Plan
	fusedIn, fusedOut   bool
	summedIn, summedOut bool
	// packedBytes is the kernel's WeightBytes.
	packedBytes int64
	// inBase says that its tensors are in the base format, or row-major where they cannot be.
	inBase bool
}

func nanoseconds(microseconds float64) float64 { return math.Round(microseconds * 1e3) }
func microseconds(nanoseconds float64) float64 { return nanoseconds / 1e3 }

// matching returns the choices that pass the test.
func matching(choices []*choice, test func(*choice) bool) []*choice {
	return slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool { return !test(c) })
}

// fork returns a space whose units can be given fewer choices without a change to s.
func (s *space) fork() *space {
	forked := *s
	forked.units, forked.leftOut = slices.Clone(s.units), slices.Clip(s.leftOut)
	return &forked
}

// restrict leaves u the choices that pass the test, which may be too few to run it.
func (s *space) restrict(u *unit, test func(*choice) bool) {
	kept := matching(u.choices, test)
	if len(kept) < len(u.choices) {
		u.choices = kept
		s.compose(u)
	}
}

// keep is restrict that does nothing if that would leave no way to run u.
func (s *space) keep(u *unit, test func(*choice) bool) (narrowed bool) {
	narrow := *u
	s.restrict(&narrow, test)
	if narrow.runs() {
		*u = narrow
	}
	return narrow.runs()
}

func (u *unit) runs() bool { return len(u.covers) > 0 || u.group == nil && len(u.choices) > 0 }

// inBaseFormat returns the plans with no fusion, and every node in the base format. There may be none.
func (s *space) inBaseFormat() *space {
	base := s.fork()
	for i := range base.units {
		base.restrict(&base.units[i], func(c *choice) bool { return c.inBase && !c.fusedIn && !c.fusedOut })
	}
	return base
}

func (s *space) problem() *solver.Problem {
	p := &solver.Problem{Labels: s.labels.names(), Tensors: s.tensors, Nodes: make([]solver.Node, len(s.units)), MaxBytes: s.maxBytes}
	for i, u := range s.units {
		var choices []solver.Choice
		if u.group == nil {
			choices = lists.Map(u.choices, func(c *choice) solver.Choice { return c.Choice })
		} else {
			choices = lists.Map(u.covers, func(c *cover) solver.Choice {
				return solver.Choice{Inputs: c.reads[:len(u.inputs)], Outputs: c.last.Outputs, Cost: c.cost, Bytes: c.bytes}
			})
		}
		p.Nodes[i] = solver.Node{Name: u.name, Inputs: u.inputs, Outputs: u.outputs, Choices: choices}
	}
	return p
}

// A plan is one point of a space.
type plan struct {
	*solver.Solution
	*space
}

// chosen returns the choices that make up a unit, each after those that it reads from.
func (p *plan) chosen(unit int) []*choice {
	u, picked := &p.units[unit], p.Choices[unit]
	if u.group == nil {
		return u.choices[picked : picked+1]
	}
	var choices []*choice
	u.covers[picked].walk(func(c *cover) { choices = append(choices, c.last) })
	return choices
}

// routes calls visit with each value that changes its label, and the relayouts that do so.
func (p *plan) routes(visit func(*graph.Value, []solver.Relayout)) {
	for t, tree := range p.Relayouts {
		if len(tree) > 0 {
			visit(p.values[t], tree)
		}
	}
	for i, u := range p.units {
		if u.group == nil {
			continue
		}
		u.covers[p.Choices[i]].walk(func(c *cover) {
			for input, feed := range c.feeds {
				if feed != nil {
					v := c.last.variant.Inputs[input]
					visit(v, p.tables[v].route(feed.last.Outputs[0], c.last.Inputs[input]))
				}
			}
		})
	}
}

// relayouts returns the number of Relayout nodes.
func (p *plan) relayouts() (count int) {
	p.routes(func(_ *graph.Value, hops []solver.Relayout) {
		for _, hop := range hops {
			if !p.labels.list[hop.From].summed {
				count++
			}
		}
	})
	return count
}

func (s *space) solve(ctx context.Context) (*plan, error) {
	solution, err := solver.SolveContext(ctx, s.problem(), solver.Options{Budget: s.budget})
	if err != nil {
		return nil, err
	}
	return &plan{solution, s}, nil
}

// trySolve is solve for a space that may well be empty. It then gives a plan of infinite cost.
func (s *space) trySolve(ctx context.Context) (*plan, error) {
	p, err := s.solve(ctx)
	_, empty := errors.AsType[*solver.InfeasibleError](err)
	_, tooLarge := errors.AsType[*solver.MaxBytesError](err)
	if empty || tooLarge {
		return &plan{Solution: &solver.Solution{Cost: math.Inf(1)}}, nil
	}
	return p, err
}
