package gopt

import (
	"cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/region"
)

// offerBorder adds the formats in which a value can enter or leave the body of an If or a Loop. That is free in any.
func (s *pricer) offerBorder(u *unit, v *fusion.Variant) {
	offered := s.formatsFor(v.Outputs[0])
	if region.Gathers(v.Node) {
		offered = []formats.Format{formats.NCHW}
	}
	for i, f := range offered {
		c := &choice{variant: v, plan: graph.Plan{Format: formats.Plain(f), Device: graph.CPU, Kernel: region.Kernel}, inBase: i == 0}
		at := label{device: graph.CPU, format: f}
		for _, in := range v.Inputs {
			c.Inputs = append(c.Inputs, s.labelOf(in, at))
		}
		for _, out := range v.Outputs {
			c.Outputs = append(c.Outputs, s.labelOf(out, at))
		}
		u.choices = append(u.choices, c)
	}
}

// frequencyOf returns how often n is expected to run in one run of the model.
func (s *pricer) frequencyOf(n *graph.Node) float64 {
	if len(n.Outputs) == 0 {
		return 1
	}
	return cmp.Or(s.frequencies[n.Outputs[0]], 1)
}
