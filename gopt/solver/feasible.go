package solver

// A plan is valid if each consumer's label can be reached from its producer's.
// This file rules out the choices that have no partner across some tensor:
// A. K. Mackworth, "Consistency in networks of relations", Artificial
// Intelligence 8, 1977.

import (
	"fmt"
	"strings"
)

// ruleOutDeadEnds makes the whole model arc consistent.
func (m *model) ruleOutDeadEnds() error {
	var changed []*port
	for i := range m.nodes {
		n := &m.nodes[i]
		if len(n.costs) == 0 {
			return &InfeasibleError{Node: n.index, Tensor: -1, reason: m.problem.describeNode(n.index) + " has no choices"}
		}
	}
	for i := range m.nodes {
		for j := range m.nodes[i].ports {
			changed = append(changed[:0], &m.nodes[i].ports[j])
			if err := m.propagate(changed); err != nil {
				return err
			}
		}
	}
	return nil
}

// propagate follows up on ports that have lost labels. A port can lose each
// label only once, which bounds the work of all calls together.
func (m *model) propagate(changed []*port) error {
	for len(changed) > 0 {
		p := changed[len(changed)-1]
		changed = changed[:len(changed)-1]
		t := p.tensor
		producer, consumers := t.ports[0], t.ports[1:]
		if p != producer {
			consumers = t.ports[p.rank:][:1]
		}
		for _, consumer := range consumers {
			var roots, reached labelSet
			for root := range producer.usable.all() {
				served := t.reach[root] & consumer.usable
				if served != 0 {
					roots, reached = roots|only(root), reached|served
				}
			}
			if roots == 0 {
				return m.unreachable(consumer, producer.usable, consumer.usable)
			}
			changed = m.restrict(producer, roots, changed)
			changed = m.restrict(consumer, reached, changed)
		}
	}
	return nil
}

// restrict rules out the choices that put a label outside allowed on p. It
// appends the ports that lose labels to changed.
func (m *model) restrict(p *port, allowed labelSet, changed []*port) []*port {
	if p.usable&^allowed == 0 {
		return changed
	}
	n := &m.nodes[p.node]
	for c, l := range p.labels {
		if !allowed.has(l) {
			n.costs[c] = inf
		}
	}
	return n.updateUsable(changed)
}

// updateUsable brings the ports of n in line with its costs, and appends to
// changed those whose labels differ.
func (n *node) updateUsable(changed []*port) []*port {
	for i := range n.ports {
		p := &n.ports[i]
		var usable labelSet
		for c, l := range p.labels {
			if n.costs[c] < inf {
				usable |= only(l)
			}
		}
		if usable != p.usable {
			p.usable, changed = usable, append(changed, p)
		}
	}
	return changed
}

// unreachable returns the error for a consumer that no relayout serves.
func (m *model) unreachable(consumer *port, made, wanted labelSet) error {
	t, n := consumer.tensor, m.nodes[consumer.node].index
	list := func(labels labelSet) string {
		var names []string
		for l := range labels.all() {
			names = append(names, fmt.Sprintf("%q", m.problem.Labels[t.labels[l]]))
		}
		return strings.Join(names, " or ")
	}
	return &InfeasibleError{Node: n, Tensor: t.index, reason: fmt.Sprintf(
		"%s needs %s in %s, but no relayouts lead there from %s",
		m.problem.describeNode(n), m.problem.describeTensor(t.index), list(wanted), list(made))}
}
