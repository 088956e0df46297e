package simplify

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// recordOrigins adds each of the model's nodes that is gone to the Origins of the node that does its work.
// What only passed an input of the graph on goes to that input's first reader.
func (e *editor) recordOrigins() {
	uses, hosts := e.g.Uses(), make(map[*graph.Node]*graph.Node, len(e.gone))
	// An heir dies after those that it inherits from, if at all.
	for _, n := range slices.Backward(e.gone) {
		_, done := hosts[n]
		if done || e.live(n) {
			continue
		}
		heir := e.heirs[n]
		host := heir.Producer
		if host == nil && len(uses[heir]) > 0 {
			host = uses[heir][0]
		} else if host != nil && !e.live(host) {
			host = hosts[host]
		}
		hosts[n] = host
	}
	for _, n := range e.gone {
		host := hosts[n]
		if host == nil {
			continue
		}
		// Arithmetic goes into the node that computes, and not into a Reshape or a Transpose that was put after it.
		_, computes := n.Op.(graph.WorkCounter)
		for computes && (chain.Is[opr.Reshape](host) || chain.Is[opr.Transpose](host)) && host.Inputs[0].Producer != nil {
			host = host.Inputs[0].Producer
		}
		host.Origins = append(host.Origins, n.Origins...)
		if e.given[n.Name] {
			host.Origins = append(host.Origins, n.Name)
		}
		hosts[n] = nil
	}
}
