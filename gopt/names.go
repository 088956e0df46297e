package gopt

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unique"
)

func namesIn(g *graph.Graph) unique.Names {
	names := make(unique.Names, len(g.Nodes))
	for _, port := range slices.Concat(g.Inputs, g.Outputs) {
		names[port.Name], names[port.Value.Name] = true, true
	}
	for _, n := range g.Nodes {
		names[n.Name] = true
		for _, v := range n.Outputs {
			names[v.Name] = true
		}
	}
	return names
}
