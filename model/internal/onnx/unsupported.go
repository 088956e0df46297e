package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// unsupported returns what to call n if it cannot be translated, and otherwise nothing.
func (m *Model) unsupported(n *node) string {
	axes := len(n.intsAttr("kernel_shape"))
	if strings.HasPrefix(n.op, "Conv") && len(n.inputs) > 1 && m.initializers[n.inputs[1]] != nil {
		axes = len(m.initializers[n.inputs[1]].shape) - 2
	}
	switch {
	case translators[n.op] == nil:
		return printable(cmp.Or(n.op, "an operator with no name"))
	case axes > 2:
		return fmt.Sprintf("%d-D %s", axes, n.op)
	case n.op == "Resize" && n.stringAttr("mode", "") == "cubic":
		return "cubic Resize"
	case n.op == "Resize" && n.stringAttr("coordinate_transformation_mode", "") == "tf_crop_and_resize":
		return "Resize with tf_crop_and_resize"
	}
	return ""
}

// refuseUnsupported names all that cannot be translated in one message.
func (m *Model) refuseUnsupported(nodes []*node, outputs []string) error {
	const mostListed = 20
	var listed []string
	named, lost := map[string]bool{}, map[*node]bool{}
	for _, n := range nodes {
		what := m.unsupported(n)
		if what != "" && !named[what] {
			named[what] = true
			listed = append(listed, fmt.Sprintf("%s (node %q)", what, n.label()))
		}
		if what != "" || slices.ContainsFunc(n.reads(), func(name string) bool { return lost[m.producers[name]] }) {
			lost[n] = true
		}
	}
	if len(listed) == 0 {
		return nil
	}
	if len(listed) > mostListed {
		listed = append(listed[:mostListed], fmt.Sprintf("and %d more", len(listed)-mostListed))
	}
	advice := ""
	if cut := m.cutBefore(nodes, outputs, lost); len(cut) > 0 && len(cut) <= mostListed {
		advice = "; to run the model up to there, cut it with --outputs " + printable(strings.Join(cut, ","))
	}
	return fmt.Errorf("unsupported operators: %s%s", strings.Join(listed, ", "), advice)
}

// cutBefore returns the last tensors that can be computed from the inputs' values without the lost nodes.
func (m *Model) cutBefore(nodes []*node, outputs []string, lost map[*node]bool) []string {
	varies := map[string]bool{}
	for _, in := range m.inputs {
		varies[in.name] = true
	}
	for _, n := range nodes {
		readsValues := n.op != "Shape" && n.op != "Size" && slices.ContainsFunc(n.reads(), func(name string) bool { return varies[name] })
		for _, name := range n.outputs {
			varies[name] = readsValues && name != ""
		}
	}
	var cut []string
	wanted := namesRead(slices.Collect(maps.Keys(lost)), outputs)
	for _, n := range nodes {
		for _, name := range n.outputs {
			if !lost[n] && wanted[name] && varies[name] {
				cut = append(cut, name)
			}
		}
	}
	return cut
}
