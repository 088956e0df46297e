package onnx

// A graph's nodes are named after tensors, which are unique. People know an ONNX node by its own name.

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A translation is what an ONNX node became: some new nodes, and a first result that may be an earlier value.
type translation struct {
	made   []*graph.Node
	result *value
}

// An aliaser finds what became of ONNX nodes in a finished graph.
type aliaser struct {
	*builder
	live map[*graph.Node]bool
	// readers holds, by ONNX tensor, the graph's node for its first reader.
	readers map[string]string
}

// addAliases gives the graph an alias for each ONNX node, by its label. Scheduled lists those that the outputs need.
func (b *builder) addAliases(scheduled []*node) {
	a := aliaser{b, make(map[*graph.Node]bool, len(b.graph.Nodes)), make(map[string]string, len(scheduled))}
	for _, n := range b.graph.AllNodes() {
		a.live[n] = true
	}
	b.graph.Aliases = make(map[string]graph.Alias, len(b.model.nodes))
	walk(b.model.nodes, func(n *node) { b.graph.Aliases[n.label()] = graph.Alias{} })
	a.addAll(scheduled, false)
}

// addAll goes backwards, so that a node which has left nothing finds its readers done.
func (a aliaser) addAll(nodes []*node, inTail bool) {
	for _, n := range slices.Backward(nodes) {
		alias := a.aliasOf(n)
		if alias.Node == "" {
			continue
		}
		a.graph.Aliases[n.label()] = alias
		for _, name := range n.reads() {
			a.readers[name] = alias.Node
		}
		late := inTail || slices.ContainsFunc(n.outputs, a.isLate)
		for _, attribute := range n.attributes {
			if attribute.graph == nil {
				continue
			}
			for _, out := range attribute.graph.outputs {
				if late || a.values[out.name] != nil { // or else its branch is never taken
					a.readers[out.name] = alias.Node
				}
			}
			a.addAll(attribute.graph.nodes, late)
		}
	}
}

func (a aliaser) aliasOf(n *node) graph.Alias {
	t := a.translations[n]
	var own *graph.Node
	for _, made := range t.made {
		if a.live[made] && (own == nil || prominence(made) >= prominence(own)) {
			own = made
		}
	}
	if own != nil {
		return graph.Alias{Node: own.Name}
	}
	alias := graph.Alias{Fate: graph.Merged}
	if a.isConstant(t.result) {
		alias.Fate = graph.Folded
	}
	for _, name := range n.outputs {
		v := a.values[name]
		switch {
		case v != nil && a.live[v.Producer]:
			alias.Node = v.Producer.Name
		case a.readers[name] != "":
			alias.Node = a.readers[name]
		case a.placed[v] != nil && a.live[a.placed[v].Producer]:
			alias.Node = a.placed[v].Producer.Name
		}
		if alias.Node != "" {
			break
		}
	}
	return alias
}

// prominence ranks the nodes that one ONNX node became, so that a 1-D Conv stands for its convolution and not for a Reshape.
func prominence(n *graph.Node) int {
	switch n.Op.(type) {
	case graph.Control:
		return 4
	case opr.Convolver, opr.MatMul, opr.Attention, opr.Recurrent:
		return 3
	case opr.Elemwise, opr.Arithmetic:
		return 1
	case graph.WorkCounter:
		return 2
	case opr.Reshape:
		return -1
	default:
		return 0
	}
}
