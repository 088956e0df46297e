package onnx

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/dag"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// An agenda is the nodes that some outputs depend on, and how they use each tensor. It is the same at
// every shape, and never changes.
type agenda struct {
	outputs []string
	nodes   []*node
	// read holds the ONNX tensors that anything reads, and castOnly those that only casts to float32 do.
	read, castOnly map[string]bool
}

func newAgenda(nodes []*node, outputs []string) *agenda {
	return &agenda{outputs, nodes, namesRead(nodes, outputs), namesOnlyCast(nodes, outputs)}
}

// agendaFor keeps the last agenda, since a model is mostly made a graph for the same outputs again.
func (m *Model) agendaFor(outputs []string) *agenda {
	a := m.lastAgenda.Load()
	if a == nil || !slices.Equal(a.outputs, outputs) {
		a = newAgenda(schedule(m.nodes, outputs), outputs)
		m.lastAgenda.Store(a)
	}
	return a
}

// namesRead returns the tensors that the nodes or their subgraphs read, and the outputs.
func namesRead(nodes []*node, outputs []string) map[string]bool {
	read := map[string]bool{}
	for _, name := range outputs {
		read[name] = true
	}
	walk(nodes, func(n *node) {
		for _, name := range n.reads() {
			read[name] = true
		}
		for _, a := range n.attributes {
			for i := 0; a.graph != nil && i < len(a.graph.outputs); i++ {
				read[a.graph.outputs[i].name] = true
			}
		}
	})
	delete(read, "")
	return read
}

// schedule returns the nodes that outputs depend on, each after those it reads from.
// They keep their order if it is such an order.
func schedule(all []*node, outputs []string) []*node {
	producers := make(map[string]*node, len(all))
	for _, n := range all {
		for _, name := range n.outputs {
			producers[name] = n
		}
	}
	delete(producers, "")
	needed := make(map[*node]bool, len(all))
	for pending := slices.Clone(outputs); len(pending) > 0; pending = pending[1:] {
		n := producers[pending[0]]
		if n != nil && !needed[n] {
			needed[n], pending = true, append(pending, n.reads()...)
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(all), func(n *node) bool { return !needed[n] })
	indices := make(map[*node]int, len(nodes))
	for i, n := range nodes {
		indices[n] = i
	}
	order, cycle := dag.Order(len(nodes), func(i int) (sources []int) {
		for _, name := range nodes[i].reads() {
			source := producers[name]
			if source != nil {
				sources = append(sources, indices[source])
			}
		}
		return sources
	})
	if cycle != nil {
		path := dag.Describe(cycle, func(i int) string { return nodes[i].outputs[0] })
		bail.If(nodes[cycle[0]].named(fmt.Errorf("it depends on its own output: %s", path)))
	}
	return lists.Pick(nodes, order)
}
