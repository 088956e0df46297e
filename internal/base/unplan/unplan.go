// Package unplan takes the plan out of a graph, for the optimizer and the model reader alike.
package unplan

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Strip removes the relayouts, formats and kernels of a graph that is well formed.
func Strip(g *graph.Graph) {
	g.Target, g.ISA, g.GPU, g.Precision = "", "", "", formats.Float32
	g.Classes = nil
	// Nodes are visited producers first, so a relayout already reads the original.
	original := func(v *graph.Value) *graph.Value {
		if v.Producer != nil && IsRelayout(v.Producer) {
			return v.Producer.Inputs[0]
		}
		return v
	}
	reset := func(v *graph.Value) {
		v.Format, v.Device, v.Fused = formats.NCHW, graph.CPU, false
		if v.DType == formats.BFloat16 {
			v.DType = formats.Float32
		}
	}

	for _, port := range g.Inputs {
		reset(port.Value)
	}
	for _, n := range g.Nodes {
		n.Plan = graph.Plan{}
		for _, body := range n.Bodies() {
			Strip(body)
		}
		for i, v := range n.Inputs {
			n.Inputs[i] = original(v)
		}
		for _, v := range n.Outputs {
			reset(v)
		}
	}
	for i, port := range g.Outputs {
		g.Outputs[i].Value = original(port.Value)
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, IsRelayout)
}

// IsRelayout reports whether n is one of the nodes that a plan inserts.
func IsRelayout(n *graph.Node) bool {
	_, is := n.Op.(opr.Relayout)
	return is
}
