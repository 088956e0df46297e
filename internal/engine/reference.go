package engine

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// onReference returns a plan with the same formats and relayouts, in which the reference evaluator
// computes every value, whole and on the CPU.
func onReference(planned *graph.Graph) *graph.Graph {
	g := planned.Clone()
	for _, ports := range [][]graph.Port{g.Inputs, g.Outputs} {
		for i := range ports {
			ports[i].Device, ports[i].Value.Device = "", graph.CPU
		}
	}
	for _, n := range g.AllNodes() {
		n.Plan.Kernel, n.Plan.Device = profiles.Reference, graph.CPU
		if _, ok := n.Op.(opr.Constant); ok {
			n.Plan.Kernel = profiles.View
		}
		for _, v := range n.Outputs {
			v.Device, v.Fused = graph.CPU, false
		}
	}
	return g
}
