package solver

import (
	"fmt"
	"math"
	"slices"
)

// A model is a Problem laid out for solving.
type model struct {
	workspace
	portCount, choiceCount int

	problem  *Problem
	nodes    []node   // in topological order
	tensors  []tensor // as in the Problem
	integral bool     // every cost is a whole number
	largest  float64  // the largest cost
	rate     float64  // the cost of a byte
}

type node struct {
	index int       // in the Problem
	ports []port    // inputs, then outputs
	costs []float64 // for each choice, less its ports' prices; inf once ruled out
}

type tensor struct {
	*router
	index int
	ports []*port // in node order, so the producer's is first
	fan   *fan    // for a tensor with many consumers

	lastFloor  float64 // see floor
	floorKnown bool
}

// A port joins a node to one of its inputs or outputs.
type port struct {
	tensor  *tensor
	node    int       // position in model.nodes
	rank    int       // position in tensor.ports
	operand int       // position among the node's inputs, or its outputs
	labels  []label   // for each of the node's choices
	usable  labelSet  // the labels of the choices not ruled out
	prices  []float64 // for each label, the cost moved from node to tensor; inf if not usable
}

func (p *port) isFirst() bool { return p.rank == 0 }
func (p *port) isLast() bool  { return p.rank == len(p.tensor.ports)-1 }

// A plan holds a choice for each of model.nodes.
type plan []int

// demand returns what the plan asks of t.
func (pl plan) demand(t *tensor) (d demand) {
	for _, p := range t.ports {
		d = d.with(p.labels[pl[p.node]])
	}
	return d
}

// compile checks p and builds its model.
func compile(p *Problem) (*model, error) {
	producers, err := p.validate()
	if err != nil {
		return nil, err
	}
	order, err := narrowOrder(p, producers)
	if err != nil {
		return nil, err
	}
	m := &model{problem: p, nodes: make([]node, len(p.Nodes)), tensors: make([]tensor, len(p.Tensors)), integral: true}
	m.link(order)
	b := tensorBuilder{model: m, local: make([]label, len(p.Labels)), routers: make(map[sliceID][]*router)}
	for _, n := range order { // in order, so that a sweep reads memory in order
		for _, t := range p.Nodes[n].Outputs {
			if err := b.build(&m.tensors[t]); err != nil {
				return nil, fmt.Errorf("%s: %w", p.describeTensor(t), err)
			}
		}
	}
	return m, nil
}

// link creates the nodes, and the ports that join them to the tensors.
func (m *model) link(order []int) {
	uses, total := make([]int, len(m.tensors)), len(m.tensors)
	for i := range m.problem.Nodes {
		for _, t := range m.problem.Nodes[i].Inputs {
			uses[t]++
			total++
		}
	}
	m.portCount = total
	ports := make([]port, 0, total)
	var lists pool[*port]
	for position, index := range order {
		source, start := &m.problem.Nodes[index], len(ports)
		for _, t := range source.Outputs {
			m.tensors[t] = tensor{index: t, ports: lists.take(1 + uses[t])[:0]}
		}
		for _, side := range [][]int{source.Inputs, source.Outputs} {
			for operand, i := range side {
				t := &m.tensors[i]
				ports = append(ports, port{tensor: t, node: position, rank: len(t.ports), operand: operand})
				t.ports = append(t.ports, &ports[len(ports)-1])
			}
		}
		costs := m.floats.take(len(source.Choices))
		m.choiceCount += len(costs)
		for c := range costs {
			costs[c] = source.Choices[c].Cost
			m.noteCost(costs[c])
		}
		m.nodes[position] = node{index: index, ports: ports[start:], costs: costs}
	}
}

// chargeBytes adds a rate for each byte to the cost of every choice.
func (m *model) chargeBytes(rate float64) {
	m.rate, m.integral = rate, false
	for _, n := range m.nodes {
		for c, choice := range m.problem.Nodes[n.index].Choices {
			n.costs[c] += m.charge(choice.Bytes)
			m.noteCost(choice.Cost + m.charge(choice.Bytes))
		}
	}
}

// charge converts its product, which keeps it from being fused with a sum on some processors only.
func (m *model) charge(bytes int64) float64 { return float64(m.rate * float64(bytes)) }

func (m *model) noteCost(cost float64) {
	m.integral = m.integral && cost == math.Trunc(cost)
	m.largest = max(m.largest, cost)
}

// A tensorBuilder gives each tensor its own small numbering of labels.
type tensorBuilder struct {
	*model
	labels  []int   // those of the tensor at hand
	local   []label // the inverse of labels, stale elsewhere
	routers map[sliceID][]*router
}

// A sliceID is equal for tensors that share their Relayouts.
type sliceID struct {
	first *Relayout
	len   int
}

func idOf(relayouts []Relayout) sliceID {
	if len(relayouts) == 0 {
		return sliceID{}
	}
	return sliceID{&relayouts[0], len(relayouts)}
}

func (b *tensorBuilder) build(t *tensor) error {
	relayouts := b.problem.Tensors[t.index].Relayouts
	b.labels = b.labels[:0]
	for _, r := range relayouts {
		b.number(r.From)
		b.number(r.To)
	}
	joined := len(b.labels)
	for _, p := range t.ports {
		choices := b.problem.Nodes[b.nodes[p.node].index].Choices
		p.labels = b.bytes.take(len(choices))
		for c := range choices {
			p.labels[c] = b.number(p.labelIn(&choices[c]))
			p.usable |= only(p.labels[c])
		}
	}
	if len(b.labels) > maxLabels {
		return fmt.Errorf("more than %d labels", maxLabels)
	}
	if len(b.labels) > maxCrowdedLabels && len(t.ports)-1 > maxTerminals {
		return fmt.Errorf("%d labels, but a tensor consumed more than %d times may have only %d",
			len(b.labels), maxTerminals, maxCrowdedLabels)
	}
	t.router = b.router(relayouts, joined)
	return nil
}

// number returns the local number of one of the Problem's labels. It stops
// counting one past the limit.
func (b *tensorBuilder) number(global int) label {
	l := b.local[global]
	known := int(l) < len(b.labels) && b.labels[l] == global
	if !known && len(b.labels) <= maxLabels {
		l = label(len(b.labels))
		b.local[global], b.labels = l, append(b.labels, global)
	}
	return l
}

// router returns a router for the current labels, an earlier one if possible.
func (b *tensorBuilder) router(relayouts []Relayout, joined int) *router {
	const maxVariants = 8 // of one slice; keeps the look-up short
	id := idOf(relayouts)
	variants := b.routers[id]
	for _, r := range variants {
		if slices.Equal(r.labels, b.labels) {
			return r
		}
	}
	for _, r := range relayouts {
		b.noteCost(r.Cost)
	}
	r := newRouter(&b.workspace, relayouts, b.labels, joined, b.local)
	if len(variants) < maxVariants {
		b.routers[id] = append(variants, r)
	}
	return r
}

// labelIn returns the Problem's label that choice c puts on p.
func (p *port) labelIn(c *Choice) int {
	if p.isFirst() {
		return c.Outputs[p.operand]
	}
	return c.Inputs[p.operand]
}
