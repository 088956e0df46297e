package solver

import "slices"

// A tensor's shifted cost is its relayout tree plus the prices at its ports.
// This file minimizes that over some ports while others are held.

// maxDirectUses is the most consumers for which Dreyfus-Wagner, with a terminal
// for each, beats a fan. Where a fan would have to group labels, exactness is
// worth going on to maxExactUses.
const (
	maxDirectUses = 3
	maxExactUses  = 5
)

// openPrices starts every usable label at price 0.
func (m *model) openPrices() {
	for i := range m.nodes {
		for j := range m.nodes[i].ports {
			p := &m.nodes[i].ports[j]
			p.prices = m.floats.take(p.tensor.size)
			fill(p.prices, inf)
			for l := range p.usable.all() {
				p.prices[l] = 0
			}
		}
	}
	for i := range m.tensors {
		t := &m.tensors[i]
		uses := len(t.ports) - 1
		if uses > maxExactUses || uses > maxDirectUses && t.wanted().len() <= maxGroups {
			t.fan = newFan(t, m.groupLabels(t))
		}
	}
}

// wanted returns the labels that some consumer could ask for.
func (t *tensor) wanted() (labels labelSet) {
	for _, p := range t.ports[1:] {
		labels |= p.usable
	}
	return labels
}

// marginal returns, for each label on p, the least shifted cost of its tensor,
// leaving out p's own price. If earlier is not zero, the ports before p have
// been decided, and their prices are left out too. The result is valid until
// the next use of a router. It is a lower bound where a fan groups labels,
// but always exact for the last port of a decided tensor.
func (p *port) marginal(earlier demand) []float64 {
	t := p.tensor
	decided := earlier != demand{}
	mustBeExact := decided && p.isLast()
	if t.fan != nil && (!t.fan.grouped || !mustBeExact) {
		return t.fan.marginal(p, earlier)
	}
	if earlier.wanted.len() >= maxTerminals {
		costs := slices.Repeat([]float64{inf}, t.size)
		for l := range p.usable.all() {
			costs[l] = t.cost(earlier.with(l))
		}
		return costs
	}
	var buffer [maxTerminals]terminal
	terminals := buffer[:0]
	if decided {
		terminals = appendPins(append(terminals, pins[earlier.root]), earlier.targets())
	} else {
		for _, q := range t.ports[:p.rank] {
			terminals = append(terminals, q.prices)
		}
	}
	for _, q := range t.ports[p.rank+1:] {
		terminals = append(terminals, q.prices)
	}
	return t.row(t.connect(terminals, !p.isFirst()), 1<<len(terminals)-1)
}

// floor returns the least shifted cost that t can have.
func (t *tensor) floor() float64 {
	if !t.floorKnown {
		producer := t.ports[0]
		t.lastFloor, t.floorKnown = inf, true
		for l, cost := range producer.marginal(demand{}) {
			t.lastFloor = min(t.lastFloor, cost+producer.prices[l])
		}
	}
	return t.lastFloor
}

// slack returns how far above its floor the plan puts t.
func (t *tensor) slack(pl plan) float64 {
	cost := t.cost(pl.demand(t))
	for _, p := range t.ports {
		cost += p.prices[p.labels[pl[p.node]]]
	}
	return cost - t.floor()
}

// slack returns how far above its cheapest choice c puts n.
func (n *node) slack(c int) float64 { return n.costs[c] - least(n.costs) }
