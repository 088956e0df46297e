package solver

// Dual ascent moves cost between nodes and tensors through the prices at their
// ports. No plan's total changes, but the sum of everyone's cheapest option,
// which is a lower bound, never falls. The schedule is that of V. Kolmogorov,
// "A new look at reweighted message passing", IEEE TPAMI 37, 2015.

import (
	"math"
	"slices"
)

// A direction is the way in which a sweep runs.
type direction bool

const forward, backward direction = true, false

// hasBehind reports whether a sweep meets another of the tensor's ports before p.
func (p *port) hasBehind(d direction) bool {
	if d == forward {
		return !p.isFirst()
	}
	return !p.isLast()
}

// ascend sweeps over r and back. Ending at the start leaves the cost of the
// future on the early nodes, where round and search meet it first.
func (s *solver) ascend(r region, sweeps int) {
	for ; sweeps > 0 && !s.exhausted(); sweeps-- {
		for _, n := range r {
			s.relay(&s.nodes[n], forward)
		}
		for _, n := range slices.Backward(r) {
			s.relay(&s.nodes[n], backward)
		}
	}
}

// relay collects what the tensors behind n know, and passes it to those ahead.
func (s *solver) relay(n *node, d direction) {
	var behind, ahead int
	for i := range n.ports {
		p := &n.ports[i]
		if s.inner[p.tensor.index] {
			if p.hasBehind(d) {
				s.collect(n, p)
				behind++
			}
			if p.hasBehind(!d) {
				ahead++
			}
		}
	}
	shares := float64(max(behind, ahead)) + keptShare
	for i := range n.ports {
		p := &n.ports[i]
		if s.inner[p.tensor.index] && p.hasBehind(!d) {
			s.spread(n, p, 1/shares)
			shares--
		}
	}
}

// keptShare is how much a node keeps for each share it passes on. Were it 0,
// all preference would drain to the first node, and a region cut from the
// middle of the graph would have no reason to agree with its surroundings.
const keptShare = 0.1

// collect moves to n all that p's tensor prefers about p's label.
func (s *solver) collect(n *node, p *port) {
	var amounts [maxLabels]float64
	marginal, low := p.marginal(demand{}), inf
	for l := range p.usable.all() {
		amounts[l] = marginal[l] + p.prices[l]
		low = min(low, amounts[l])
	}
	for l := range p.usable.all() {
		amounts[l] = low - amounts[l]
	}
	s.shift(n, p, &amounts)
}

// spread moves to p's tensor a fraction of what n prefers about p's label.
func (s *solver) spread(n *node, p *port, fraction float64) {
	var amounts [maxLabels]float64
	for l := range p.usable.all() {
		amounts[l] = inf
	}
	low := inf
	for c, l := range p.labels {
		if n.costs[c] < inf {
			amounts[l], low = min(amounts[l], n.costs[c]), min(low, n.costs[c])
		}
	}
	for l := range p.usable.all() {
		amounts[l] = math.Floor((amounts[l]-low)*fraction/s.grain) * s.grain
	}
	s.shift(n, p, &amounts)
}

// shift moves an amount for each label from n to p's tensor.
func (s *solver) shift(n *node, p *port, amounts *[maxLabels]float64) {
	for l := range p.prices {
		p.prices[l] += amounts[l]
	}
	for c, l := range p.labels {
		n.costs[c] -= amounts[l]
	}
	s.steps += stepsPerState + 2*int64(len(p.labels)+len(p.prices))
	p.tensor.floorKnown = false
	if p.tensor.fan != nil {
		p.tensor.fan.seek(p)
	}
}

// round decides the nodes of r in order, each by its shifted costs given the
// decisions before it. The plan it leaves may be invalid.
func (s *solver) round(r region) {
	var totals []float64
	for _, i := range r {
		n := &s.nodes[i]
		totals = append(totals[:0], n.costs...)
		for j := range n.ports {
			p := &n.ports[j]
			if !s.inner[p.tensor.index] {
				continue
			}
			if p.isFirst() {
				s.demands[p.tensor.index] = demand{}
			}
			marginal := p.marginal(s.demands[p.tensor.index])
			for c, l := range p.labels {
				totals[c] += marginal[l] + p.prices[l]
			}
		}
		if least(totals) == inf { // a dead end, for the search to mend
			copy(totals, n.costs)
		}
		s.plan[i] = slices.Index(totals, least(totals))
		for j := range n.ports {
			d := &s.demands[n.ports[j].tensor.index]
			*d = d.with(n.ports[j].labels[s.plan[i]])
		}
	}
}
