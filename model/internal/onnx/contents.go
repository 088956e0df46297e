package onnx

import (
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/model/internal/ports"
)

// Contents counts subgraphs too, and a function's nodes for each call of it.
func (m *Model) Contents() ports.Contents {
	c := ports.Contents{Opsets: maps.Clone(m.opsets), Types: map[string]string{}}
	for _, info := range slices.Concat(m.inputs, m.optionalInputs, m.outputs) {
		c.Types[info.name] = ""
		if info.dataType != 0 {
			c.Types[info.name] = info.dataType.String()
		}
	}
	tensors := slices.Collect(maps.Values(m.initializers))
	walk(m.nodes, func(n *node) {
		c.Nodes = append(c.Nodes, ports.Node{Name: n.label(), Kind: n.op})
		for _, a := range n.attributes {
			if a.tensor != nil {
				tensors = append(tensors, a.tensor)
			}
			if a.graph != nil {
				tensors = slices.AppendSeq(tensors, maps.Values(a.graph.initializers))
			}
		}
	})
	for _, t := range tensors {
		c.WeightBytes += int64(len(t.data)) + t.length
		if t.location != "" && t.length == 0 && t.dataType.isSupported() && t.shape.Validate() == nil {
			c.WeightBytes += int64(t.shape.Size()) * int64(t.dataType.element().Size)
		}
	}
	return c
}
