package gopt

import (
	"errors"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
)

// A space is a set of plans for one graph: the solver's problem, and what its numbers mean.
// It is never changed once it is built, so narrower spaces share its parts.
type space struct {
	graph     *graph.Graph // unplanned
	context   *LayoutTransformContext
	budget    int
	labels    *labelTable
	tensors   []solver.Tensor
	relayouts []*relayoutTable // by tensor
	// steps holds the graph's inputs, its nodes with producers first, and its outputs.
	steps []step
}

// A step is a node or a port, and the ways to place it.
type step struct {
	name            string
	node            *graph.Node // nil for a port
	inputs, outputs []int       // indices into tensors
	choices         []*choice
}

// A choice is one way to place a step. The solver's cost is in whole nanoseconds, which add up
// exactly. The plan's is the same, in microseconds.
type choice struct {
	solver.Choice
	plan              graph.Plan
	fusedIn, fusedOut bool
}

func nanoseconds(microseconds float64) float64 { return math.Round(microseconds * 1e3) }
func microseconds(nanoseconds float64) float64 { return nanoseconds / 1e3 }

// matching returns the choices that pass the test.
func matching(choices []*choice, test func(*choice) bool) []*choice {
	return slices.DeleteFunc(slices.Clone(choices), func(c *choice) bool { return !test(c) })
}

// fork returns a space whose steps can be given fewer choices without a change to s.
func (s *space) fork() *space {
	forked := *s
	forked.steps = slices.Clone(s.steps)
	return &forked
}

// keep narrows st to the choices that pass the test, unless none does.
func (st *step) keep(test func(*choice) bool) (narrowed bool) {
	kept := matching(st.choices, test)
	if len(kept) > 0 {
		st.choices = kept
	}
	return len(kept) > 0
}

// inBaseFormat returns the plans with no fusion, and every step that can be in the base format.
func (s *space) inBaseFormat() *space {
	base := s.fork()
	for i := range base.steps {
		base.steps[i].keep(func(c *choice) bool { return !c.fusedIn && !c.fusedOut })
		base.steps[i].keep(func(c *choice) bool { return c.plan.Format == s.context.BaseOprFormat() })
	}
	return base
}

func (s *space) problem() *solver.Problem {
	p := &solver.Problem{Labels: s.labels.names(), Tensors: s.tensors, Nodes: make([]solver.Node, len(s.steps))}
	for i, st := range s.steps {
		choices := make([]solver.Choice, len(st.choices))
		for j, c := range st.choices {
			choices[j] = c.Choice
		}
		p.Nodes[i] = solver.Node{Name: st.name, Inputs: st.inputs, Outputs: st.outputs, Choices: choices}
	}
	return p
}

// A plan is one point of a space.
type plan struct {
	*solver.Solution
	chosen []*choice // for each step
}

func (s *space) solve() (*plan, error) {
	solution, err := solver.Solve(s.problem(), solver.Options{Budget: s.budget})
	if err != nil {
		return nil, err
	}
	p := &plan{solution, make([]*choice, len(s.steps))}
	for i, c := range solution.Choices {
		p.chosen[i] = s.steps[i].choices[c]
	}
	return p, nil
}

// trySolve is solve for a space that may well be empty. It then gives a plan of infinite cost.
func (s *space) trySolve() (*plan, error) {
	p, err := s.solve()
	if _, empty := errors.AsType[*solver.InfeasibleError](err); empty {
		return &plan{Solution: &solver.Solution{Cost: math.Inf(1)}}, nil
	}
	return p, err
}
