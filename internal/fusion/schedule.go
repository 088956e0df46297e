package fusion

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// schedule delays a convolution that only another one reads until just before it. Its result is
// then still in the cache, and the two can pass rows.
func schedule(g *graph.Graph) {
	delayed, uses := map[*graph.Node]bool{}, g.Uses()
	for _, n := range g.Nodes {
		if chain.Is[opr.Convolver](n) && len(uses[n.Inputs[0]]) == 1 && chain.Is[opr.Convolver](n.Inputs[0].Producer) {
			delayed[n.Inputs[0].Producer] = true
		}
	}
	order := make([]*graph.Node, 0, len(g.Nodes))
	for _, n := range g.Nodes {
		if delayed[n] {
			continue
		}
		start := len(order)
		for order = append(order, n); len(n.Inputs) > 0 && delayed[n.Inputs[0].Producer]; order = append(order, n) {
			n = n.Inputs[0].Producer
		}
		slices.Reverse(order[start:])
	}
	g.Nodes = order
}
