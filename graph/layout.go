package graph

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
)

// Formats returns the format of each of n's inputs and outputs when it works in f,
// or false if its layout rule forbids f. An operator with no rule reads and writes one format.
func (n *Node) Formats(f formats.OprFormat) (inputs, outputs []formats.Format, ok bool) {
	reads, writes := len(n.Inputs), len(n.Outputs)
	rule, has := n.Op.(LayoutRule)
	if has {
		types := appendWidened(appendWidened(make([]Type, 0, reads+writes), n.Inputs), n.Outputs)
		inputs, outputs, ok = rule.Layout(f, types[:reads:reads], types[reads:])
	} else {
		all := slices.Repeat([]formats.Format{f.In}, reads+writes)
		inputs, outputs, ok = all[:reads], all[reads:], !f.IsHybrid()
	}
	if !ok || len(inputs) != reads || len(outputs) != writes {
		return nil, nil, false
	}
	fit := appendFitted(appendFitted(make([]formats.Format, 0, reads+writes), inputs, n.Inputs), outputs, n.Outputs)
	return fit[:reads:reads], fit[reads:], true
}

func appendFitted(fit, asked []formats.Format, values []*Value) []formats.Format {
	for i, v := range values {
		fit = append(fit, asked[i].For(v.Shape))
	}
	return fit
}
