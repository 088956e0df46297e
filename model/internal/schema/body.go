package schema

// An attribute that is a graph, such as a loop's body, is a mapping with the keys inputs, nodes and outputs, as a model has them.

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/ports"
)

var graphType = reflect.TypeFor[*graph.Graph]()

// wiring is a graph as far as it can be read with no shapes.
type wiring struct {
	inputs  []input
	nodes   []nodeEntry
	outputs []port
}

func parseBody(it *item) wiring {
	r := it.record()
	inputs, nodes, outputs := r.take("inputs"), r.take("nodes"), r.take("outputs")
	r.require("outputs")
	r.finish()
	return wiring{parseList(inputs, dimensions(nil).parseInput), parseList(nodes, parseNode), parseList(outputs, parseOutput)}
}

// allNodes returns w's nodes and those of their bodies.
func (w wiring) allNodes() []nodeEntry {
	all := slices.Clone(w.nodes)
	for _, n := range w.nodes {
		for _, body := range n.bodies {
			all = append(all, body.allNodes()...)
		}
	}
	return all
}

// parseBodies returns those among a node's attributes.
func (n *nodeEntry) parseBodies(r *record) (bodies []wiring) {
	t := reflect.TypeOf(n.operator.defaults)
	for _, a := range attributesOf(t) {
		if t.FieldByIndex(a.index).Type == graphType {
			r.read(a.key, func(it *item) { bodies = append(bodies, parseBody(it)) })
		}
	}
	return bodies
}

// body builds a graph within the one at hand.
func (b *builder) body(it *item) *graph.Graph {
	w, inner := parseBody(it), *b
	inner.graph, inner.values, inner.spareKeys = &graph.Graph{Target: b.graph.Target}, map[string]*graph.Value{}, nil
	for _, in := range w.inputs {
		in.source.within(prefix("input %q", in.name), func() {
			if slices.Contains(in.shape, ports.Open) {
				bail.Errorf("an input of a body cannot be open")
			}
			inner.addInput(in, in.shape)
		})
	}
	inner.addNodes(w)
	return inner.graph
}

// body spells a graph with a line for each node. Those lines are indented, which tells them from the next node's.
func (w *writer) body(g *graph.Graph) string {
	planned := g.Target != ""
	var nodes strings.Builder
	for _, n := range g.Nodes {
		inner := &writer{weights: w.weights, node: n}
		if err := bail.Try(func() { inner.writeNode(planned) }); err != nil {
			bail.If(n.Errorf("%w", err))
		}
		nodes.WriteString(strings.ReplaceAll("\n  "+inner.String(), "\n", "\n  ") + ",")
	}
	inputs := list(g.Inputs, func(p graph.Port) string { return inputLine(p, planned).String() })
	return strings.ReplaceAll(fmt.Sprintf("{\n  inputs: %s,\n  nodes: [%s],\n  outputs: %s}", inputs, nodes.String(), list(g.Outputs, outputWord)), "\n", "\n    ")
}
