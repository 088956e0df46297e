package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// schedule delays a convolution that only another one reads until just before it. Its result is
// then still in the cache, and the two can run fused.
func schedule(e *editor) {
	delayed := map[*graph.Node]bool{}
	for _, n := range e.g.Nodes {
		if is[opr.Convolver](n) {
			if x := n.Inputs[0]; e.sole(x) && is[opr.Convolver](x.Producer) {
				delayed[x.Producer] = true
			}
		}
	}
	order := make([]*graph.Node, 0, len(e.g.Nodes))
	for _, n := range e.g.Nodes {
		if delayed[n] {
			continue
		}
		start := len(order)
		for order = append(order, n); len(n.Inputs) > 0 && delayed[n.Inputs[0].Producer]; order = append(order, n) {
			n = n.Inputs[0].Producer
		}
		slices.Reverse(order[start:])
	}
	e.g.Nodes = order
}
