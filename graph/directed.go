package graph

import (
	gonum "gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
)

// Directed returns a snapshot of g for gonum's algorithms. A node's ID is its index in
// g.Nodes, and an edge leads from a producer to each of its consumers.
func (g *Graph) Directed() gonum.Directed {
	view := simple.NewDirectedGraph()
	ids := make(map[*Node]simple.Node, len(g.Nodes))
	for i, n := range g.Nodes {
		ids[n] = simple.Node(i)
		view.AddNode(ids[n])
	}
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if from, ok := ids[v.Producer]; ok && v.Producer != n {
				view.SetEdge(simple.Edge{F: from, T: ids[n]})
			}
		}
	}
	return view
}
