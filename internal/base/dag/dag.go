// Package dag orders the nodes of a file's graph, and names the cycle where there is no order.
package dag

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"
)

// Order returns the indices of count nodes, each after those that it reads. Nodes that are in order
// already stay so. If there is no order, it returns a cycle instead: each of its nodes is read by the
// next, and the last by the first, which is the lowest of them.
func Order(count int, reads func(node int) []int) (order, cycle []int) {
	sorted := true
	for n := range count {
		sources := reads(n)
		if slices.Contains(sources, n) {
			return nil, []int{n}
		}
		order, sorted = append(order, n), sorted && !slices.ContainsFunc(sources, func(source int) bool { return source > n })
	}
	if sorted {
		return order, nil
	}
	g := simple.NewDirectedGraph()
	for n := range count {
		g.AddNode(simple.Node(n))
	}
	for n := range count {
		for _, source := range reads(n) {
			g.SetEdge(simple.Edge{F: simple.Node(source), T: simple.Node(n)})
		}
	}
	nodes, err := topo.SortStabilized(g, nil)
	if components, ok := err.(topo.Unorderable); ok {
		return nil, cycleIn(components[0], reads)
	}
	for i, n := range nodes {
		order[i] = int(n.ID())
	}
	return order, nil
}

// cycleIn walks back through a strongly connected component until it meets its own trail.
func cycleIn(component []graph.Node, reads func(int) []int) []int {
	inside, position := map[int]bool{}, map[int]int{}
	for _, n := range component {
		inside[int(n.ID())] = true
	}
	var trail []int
	n := int(component[0].ID())
	for position[n] == 0 {
		trail = append(trail, n)
		position[n] = len(trail)
		sources := reads(n)
		n = sources[slices.IndexFunc(sources, func(source int) bool { return inside[source] })]
	}
	cycle := trail[position[n]-1:]
	slices.Reverse(cycle)
	lowest := slices.Index(cycle, slices.Min(cycle))
	return slices.Concat(cycle[lowest:], cycle[:lowest])
}

// Describe spells a cycle as in "a" -> "b" -> "a". It leaves out the end of a long one.
func Describe(cycle []int, name func(node int) string) string {
	const most = 6
	var text strings.Builder
	for _, n := range cycle[:min(len(cycle), most)] {
		fmt.Fprintf(&text, "%q -> ", name(n))
	}
	if len(cycle) > most {
		fmt.Fprintf(&text, "%d more -> ", len(cycle)-most)
	}
	return fmt.Sprintf("%s%q", &text, name(cycle[0]))
}
