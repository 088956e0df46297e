package gopt

// Passing rows from one kernel to the next is a label that has no relayouts. A producer that gives it and a consumer that takes
// it can only be chosen together, so the solver needs no notion of a chain.

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/fusion"
)

// mayFuseOutput reports whether v's result is an image that only one node needs, as its first input.
// A Concat's is always whole, as its parts may have been written into it.
func (s *pricer) mayFuseOutput(v *fusion.Variant) bool {
	if len(v.Outputs) != 1 || len(v.Outputs[0].Shape) != 4 || s.sharing.InPlace[v.Node] != nil {
		return false
	}
	out := v.Outputs[0]
	uses := s.uses[out]
	private := v.Slots != nil && out.Producer == nil
	return private || len(uses) == 1 && uses[0] != nil && uses[0].Inputs[0] == out
}

// comesFused reports whether v's producer has a choice that gives it that fused label.
func (s *pricer) comesFused(v *graph.Value, l label) bool {
	return slices.Contains(s.facts[v].fused, l)
}

// dropUnmatchedFusion removes the choices that give a fused label which no consumer takes.
// It notes the labels that the rest give each value, and want of it.
func (s *pricer) dropUnmatchedFusion() {
	for i := range slices.Backward(s.units) {
		u := &s.units[i]
		var inputs, outputs []*valueFacts
		var variant *fusion.Variant
		for j, c := range slices.Backward(u.choices) {
			if j == len(u.choices)-1 || c.variant != variant {
				variant = c.variant
				inputs, outputs = s.operands(u, variant)
			}
			if (c.fusedOut || c.summedOut) && !slices.Contains(outputs[0].read, c.Outputs[0]) {
				u.choices[j] = nil
				continue
			}
			for k, facts := range inputs {
				facts.read = including(facts.read, c.Inputs[k])
			}
			for k, facts := range outputs {
				facts.written = including(facts.written, c.Outputs[k])
			}
		}
		u.choices = slices.DeleteFunc(u.choices, func(c *choice) bool { return c == nil })
	}
}

// operands returns what is known of the values that a variant of u, or else a port, reads and writes.
func (s *pricer) operands(u *unit, v *fusion.Variant) (inputs, outputs []*valueFacts) {
	if v == nil {
		port := []*valueFacts{s.facts[s.values[slices.Concat(u.inputs, u.outputs)[0]]]}
		return port[:len(u.inputs)], port[:len(u.outputs)]
	}
	return lists.Lookup(s.facts, v.Inputs), lists.Lookup(s.facts, v.Outputs)
}
