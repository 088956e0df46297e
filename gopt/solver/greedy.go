package solver

// Greedy returns a baseline to compare with. Node by node, producers first, it
// takes the choice that is cheapest given the labels its inputs already have,
// among those that leave every other node a usable choice.
//
// That look-ahead can miss a dead end that closes around a loop of the graph.
// Greedy then returns the first valid plan that [Solve] finds.
//
// The Solution's LowerBound is 0 and it is not marked Optimal.
func Greedy(p *Problem) (*Solution, error) {
	m, err := compile(p)
	if err != nil {
		return nil, err
	}
	if err := m.ruleOutDeadEnds(); err != nil {
		return nil, err
	}
	if pl, ok := m.greedy(); ok {
		return m.solution(pl)
	}
	s, err := Solve(p, Options{Budget: 1})
	if err != nil {
		return nil, err
	}
	s.LowerBound, s.Optimal = 0, false
	return s, nil
}

// greedy rules out all choices but one at each node, or runs into a dead end.
func (m *model) greedy() (pl plan, ok bool) {
	pl = make(plan, len(m.nodes))
	have := make([]labelSet, len(m.tensors))
	var changed []*port
	for i := range m.nodes {
		n, best := &m.nodes[i], inf
		for c, cost := range n.costs {
			for j := range n.ports {
				if p := &n.ports[j]; !p.isFirst() {
					_, relayout := p.tensor.nearest(have[p.tensor.index], p.labels[c])
					cost += relayout
				}
			}
			if cost < best {
				best, pl[i] = cost, c
			}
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
