package solver

import (
	"fmt"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Price returns the exact cost and the relayouts of the plan in which node i
// takes choices[i], whether or not it fits MaxBytes. Its LowerBound is 0 and it
// is not marked Optimal. If some consumer cannot be served, the error is an
// [*InfeasibleError].
func Price(p *Problem, choices []int) (_ *Solution, err error) {
	defer panics.Catch(&err)
	m, err := compile(p)
	if err != nil {
		return nil, err
	}
	if len(choices) != len(p.Nodes) {
		return nil, fmt.Errorf("%d choices for %d nodes", len(choices), len(p.Nodes))
	}
	pl := make(plan, len(m.nodes))
	for i, n := range m.nodes {
		pl[i] = choices[n.index]
		if err := validateIndices("choice", len(n.costs), pl[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", p.describeNode(n.index), err)
		}
	}
	return m.solution(pl)
}

// price returns what a plan costs, or inf if it is invalid.
func (m *model) price(pl plan) (cost float64) {
	for i := range m.nodes {
		choice := &m.problem.Nodes[m.nodes[i].index].Choices[pl[i]]
		cost += choice.Cost + m.charge(choice.Bytes)
	}
	for i := range m.tensors {
		cost += m.tensors[i].cost(pl.demand(&m.tensors[i]))
	}
	return cost
}

// solution spells out a plan in the Problem's terms.
func (m *model) solution(pl plan) (*Solution, error) {
	s := &Solution{Choices: make([]int, len(m.nodes)), Relayouts: make([][]Relayout, len(m.tensors))}
	for i, n := range m.nodes {
		s.Choices[n.index] = pl[i]
	}
	for n, c := range s.Choices {
		s.Cost += m.problem.Nodes[n].Choices[c].Cost
		s.Bytes += m.problem.Nodes[n].Choices[c].Bytes
	}
	for i := range m.tensors {
		t := &m.tensors[i]
		d := pl.demand(t)
		for _, p := range t.ports {
			l := p.labels[pl[p.node]]
			if !t.reach[d.root].has(l) {
				return nil, m.unreachable(p, only(d.root), only(l))
			}
		}
		s.Relayouts[i] = t.tree(d)
		for _, r := range s.Relayouts[i] {
			s.Cost += r.Cost
		}
	}
	return s, nil
}
