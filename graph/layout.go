package graph

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
)

// Formats returns the format of each of n's inputs and outputs when it works in f,
// or false if its layout rule forbids f. An operator with no rule reads and writes one format.
func (n *Node) Formats(f formats.OprFormat) (inputs, outputs []formats.Format, ok bool) {
	if rule, has := n.Op.(LayoutRule); has {
		inputs, outputs, ok = rule.Layout(f, widenedTypes(n.Inputs), widenedTypes(n.Outputs))
	} else {
		one := []formats.Format{f.In}
		inputs, outputs, ok = slices.Repeat(one, len(n.Inputs)), slices.Repeat(one, len(n.Outputs)), !f.IsHybrid()
	}
	if !ok || len(inputs) != len(n.Inputs) || len(outputs) != len(n.Outputs) {
		return nil, nil, false
	}
	return fitted(inputs, n.Inputs), fitted(outputs, n.Outputs), true
}

func fitted(asked []formats.Format, values []*Value) []formats.Format {
	fit := make([]formats.Format, len(asked))
	for i, v := range values {
		fit[i] = asked[i].For(v.Shape)
	}
	return fit
}
