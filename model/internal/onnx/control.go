package onnx

import "github.com/layoutopt/layoutopt/model/internal/bail"

// takenBranch returns the nodes that stand for an If: those of one branch, and then its outputs' names.
func (c *call) takenBranch() []*node {
	name := "else_branch"
	if c.number(c.input(0)) != 0 {
		name = "then_branch"
	}
	a, _ := c.attribute(name)
	if a.graph == nil {
		bail.Errorf("attribute %s is missing", name)
	}
	wantLength("the list of the branch's outputs", a.graph.outputs, len(c.outputs))
	var copies []*node
	var wanted []string
	for i, out := range a.graph.outputs {
		if c.read[c.outputs[i]] {
			copies, wanted = append(copies, identityNode(out.name, c.outputs[i])), append(wanted, out.name)
		}
	}
	return append(schedule(a.graph.nodes, wanted), copies...)
}
