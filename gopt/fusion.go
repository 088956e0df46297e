package gopt

// Fusion is a label that has no relayouts. A producer that gives it and a consumer that takes
// it can only be chosen together, so the solver needs no notion of a chain.

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// mayFuseOutput reports whether n's result is needed only as the first input of one node.
// A Concat's is always whole, as its parts may have been written into it.
func (s *surveyor) mayFuseOutput(n *graph.Node) bool {
	if len(n.Outputs) != 1 || !isImage(n.Outputs[0]) || s.sharing.InPlace[n] != nil {
		return false
	}
	uses := s.uses[n.Outputs[0]]
	return len(uses) == 1 && uses[0] != nil && uses[0].Inputs[0] == n.Outputs[0]
}

// comesFused reports whether v's producer has a choice that gives it that fused label.
func (s *surveyor) comesFused(v *graph.Value, l label) bool {
	return slices.ContainsFunc(s.steps[s.producers[s.tensorOf[v]]].choices, func(c *choice) bool {
		return c.fusedOut && s.labels.list[c.Outputs[0]] == l
	})
}

// dropUnmatchedFusion removes the choices that give a fused label which no consumer takes.
func (s *surveyor) dropUnmatchedFusion() {
	for _, consumer := range slices.Backward(s.steps) {
		if len(consumer.inputs) == 0 {
			continue
		}
		producer := &s.steps[s.producers[consumer.inputs[0]]]
		producer.choices = slices.DeleteFunc(producer.choices, func(given *choice) bool {
			return given.fusedOut && !slices.ContainsFunc(consumer.choices, func(c *choice) bool { return c.Inputs[0] == given.Outputs[0] })
		})
	}
}
