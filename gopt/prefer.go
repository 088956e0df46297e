package gopt

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/profiles"
)

// preferring returns the plans in which every node that has a kernel to write f does write it,
// and whether there is any such node. Nodes that do no work are left to follow their neighbours.
func (s *space) preferring(f formats.Format) (narrow *space, used bool) {
	narrow = s.fork()
	comesInF := make([]bool, len(s.tensors))
	for i := range narrow.steps {
		st := &narrow.steps[i]
		if st.node == nil {
			continue
		}
		writesF := func(c *choice) bool { return c.plan.Format.Out == f && c.plan.Kernel != profiles.Reference }
		if !doesNoWork(st.node.Op) && slices.ContainsFunc(st.node.Outputs, isImage) && st.keep(writesF) {
			used = true
			if len(st.inputs) > 0 && comesInF[st.inputs[0]] {
				st.keep(func(c *choice) bool { return !c.plan.Format.IsHybrid() })
			}
		}
		for j, t := range st.outputs {
			comesInF[t] = slices.ContainsFunc(st.choices, func(c *choice) bool { return s.labels.list[c.Outputs[j]].format == f })
		}
	}
	return narrow, used
}
