package report

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
)

// inOrder returns g's nodes, each followed by those of its bodies.
func inOrder(g *graph.Graph) (nodes []*graph.Node) {
	for _, n := range g.Nodes {
		nodes = append(nodes, n)
		for _, body := range n.Bodies() {
			nodes = append(nodes, inOrder(body)...)
		}
	}
	return nodes
}

// flattened returns a graph to draw, in which a body lies between the nodes that values enter and leave it by.
func flattened(g *graph.Graph) *graph.Graph {
	g = g.Clone()
	region.Flatten(g, false)
	return g
}

// bodyRemarks describes the first few Ifs and Loops.
func bodyRemarks(g *graph.Graph) (lines []string) {
	const most = 3
	holders := selected(inOrder(g), func(n *graph.Node) bool { return n.Bodies() != nil })
	for _, n := range holders[:min(len(holders), most)] {
		lines = append(lines, fmt.Sprintf("%s %s holds %s.", shortened(n.Op.Kind(), nameWidth), shortened(n.Name, nameWidth), contents(unitOf(g), n)))
	}
	if len(holders) > most {
		lines = append(lines, fmt.Sprintf("There are %d more Ifs and Loops.", len(holders)-most))
	}
	return lines
}

// contents says what n's bodies hold, and how their time is counted.
func contents(amount unit, n *graph.Node) string {
	var nodes []*graph.Node
	for _, body := range n.Bodies() {
		nodes = append(nodes, body.AllNodes()...)
	}
	counted := "with each branch taken half the time"
	loop, loops := n.Op.(opr.While)
	switch {
	case loops && loop.Trips > 0:
		counted = "over its " + words.Plural(loop.Trips, "trip")
	case loops:
		counted = fmt.Sprintf("if it makes %d trips", region.UnknownTrips)
	case len(n.Bodies()) == 1:
		counted = "in the one branch that can hold at these shapes"
	}
	return fmt.Sprintf("%s: %s %s", words.Plural(len(slices.DeleteFunc(slices.Clone(nodes), isRelayout)), "node"), amount(totalCost(nodes)), counted)
}

// bodyTable lists the nodes within n.
func bodyTable(amount unit, n *graph.Node) *table {
	t := &table{textColumns: 4}
	t.add("NODE", "OPERATOR", "FORMAT", "KERNEL", "COST")
	for _, body := range n.Bodies() {
		for _, inner := range inOrder(body) {
			t.add(shortened(inner.Name, relayoutWidth), shortened(inner.Op.Kind(), nameWidth), conversion(inner), words.Printable(inner.Plan.Kernel), amount(inner.Plan.Cost))
		}
	}
	return t
}
