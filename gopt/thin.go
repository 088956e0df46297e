package gopt

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/words"
)

// The solver's limits on the labels of one tensor.
const (
	maxLabels        = 32
	maxCrowdedLabels = 20
	crowd            = 10
)

// room returns how many labels the solver takes for the value.
func (facts *valueFacts) room() int {
	if facts.reads > crowd {
		return maxCrowdedLabels
	}
	return maxLabels
}

// thinLabels drops the choices that would give a tensor more labels than the solver takes.
// Fused labels go first, and then the formats that the context lists last.
func (s *pricer) thinLabels() {
	dropped := map[*graph.Value][]int{}
	for _, v := range s.values {
		facts := s.facts[v]
		if len(facts.written)+len(facts.read) <= facts.room() {
			continue
		}
		labels := including(slices.Clone(facts.written), facts.read...)
		rank := func(number int) int {
			l := s.labels.list[number]
			if l.fused {
				return len(s.context.available)
			}
			return slices.Index(s.context.available, l.format)
		}
		slices.SortStableFunc(labels, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
		if len(labels) > facts.room() {
			dropped[v] = labels[facts.room():]
		}
	}
	if len(dropped) == 0 {
		return
	}
	fits := func(values []*graph.Value, labels []int) bool {
		for i, v := range values {
			if slices.Contains(dropped[v], labels[i]) {
				return false
			}
		}
		return true
	}
	for i := range s.units {
		u := &s.units[i]
		kept := func(c *choice) bool {
			if c.variant == nil {
				return fits([]*graph.Value{s.values[slices.Concat(u.inputs, u.outputs)[0]]}, slices.Concat(c.Inputs, c.Outputs))
			}
			return fits(c.variant.Inputs, c.Inputs) && fits(c.variant.Outputs, c.Outputs)
		}
		if u.runsWith(kept) {
			u.choices = matching(u.choices, kept)
		}
	}
	for _, facts := range s.facts {
		facts.written, facts.read = nil, nil
	}
	s.dropUnmatchedFusion()
	s.leftOut = append(s.leftOut, "some formats for "+words.Plural(len(dropped), "tensor")+" with too many")
}
