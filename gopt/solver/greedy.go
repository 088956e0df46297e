package solver

import (
	"context"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Greedy returns a baseline to compare with. Node by node, producers first, it
// takes the choice that is cheapest given the labels its inputs already have,
// among those that leave every other node a usable choice.
//
// That look-ahead can miss a dead end that closes around a loop of the graph.
// Greedy then returns the first valid plan that [Solve] finds.
//
// It ignores MaxBytes. The Solution's LowerBound is 0 and it is not marked
// Optimal.
func Greedy(p *Problem) (_ *Solution, err error) {
	defer panics.Catch(&err)
	m, err := compile(p)
	if err != nil {
		return nil, err
	}
	if err := m.ruleOutDeadEnds(); err != nil {
		return nil, err
	}
	if pl, ok := m.greedy(nil); ok {
		return m.solution(pl)
	}
	_, s, err := solveAt(context.Background(), p, 1, 0)
	if err != nil {
		return nil, err
	}
	s.LowerBound, s.Optimal = 0, false
	return s, nil
}

// greedy decides the nodes in order, and after each rules out the choices that
// no longer fit. A node keeps its choice in preferred, if there is one and it
// still fits. The model is left with only the plan's choices, or at a dead end.
func (m *model) greedy(preferred plan) (pl plan, ok bool) {
	pl = make(plan, len(m.nodes))
	have := make([]labelSet, len(m.tensors))
	var changed []*port
	for i := range m.nodes {
		n := &m.nodes[i]
		if preferred != nil && n.costs[preferred[i]] < inf {
			pl[i] = preferred[i]
		} else {
			pl[i] = n.cheapestGiven(have)
		}
		for j := range n.ports {
			p := &n.ports[j]
			have[p.tensor.index] |= only(p.labels[pl[i]])
		}
		fill(n.costs[:pl[i]], inf)
		fill(n.costs[pl[i]+1:], inf)
		changed = n.updateUsable(changed[:0])
		if m.propagate(changed) != nil {
			return nil, false
		}
	}
	return pl, true
}

// cheapestGiven returns n's cheapest choice, counting relayouts from the labels
// that each tensor already has.
func (n *node) cheapestGiven(have []labelSet) (choice int) {
	best := inf
	for c, cost := range n.costs {
		for j := range n.ports {
			p := &n.ports[j]
			if !p.isFirst() {
				_, relayout := p.tensor.nearest(have[p.tensor.index], p.labels[c])
				cost += relayout
			}
		}
		if cost < best {
			best, choice = cost, c
		}
	}
	return choice
}

// mend returns a valid plan close to an invalid one, unless it meets a dead
// end. It leaves the model as it was.
func (m *model) mend(invalid plan) (pl plan, ok bool) {
	saved := make([]float64, 0, m.choiceCount)
	for i := range m.nodes {
		saved = append(saved, m.nodes[i].costs...)
	}
	pl, ok = m.greedy(invalid)
	var changed []*port
	for i := range m.nodes {
		n := &m.nodes[i]
		saved = saved[copy(n.costs, saved):]
		changed = n.updateUsable(changed[:0])
	}
	m.steps += 2 * stepsPerState * int64(m.portCount)
	return pl, ok
}
