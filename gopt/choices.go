package gopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var rowMajor = formats.Plain(formats.NCHW)

// nodeChoices returns the ways to run n. It leaves the target's device only if it must, so
// that a network does not hop between devices for small gains.
func (s *surveyor) nodeChoices(n *graph.Node) []*choice {
	site := profiles.Site{Op: n.Op, In: graph.Types(n.Inputs), Out: graph.Types(n.Outputs), InPlace: s.sharing.InPlace[n]}
	site.DenseOut, site.OwnOut = len(n.Outputs) == 1 && s.sharing.Dense[n.Outputs[0]], s.sharing.Copies[n]
	var choices []*choice
	offer := func(device graph.Device, f formats.OprFormat) (offered bool) {
		site.Device, site.From, site.Format = device, device, f
		before := len(choices)
		choices = s.appendChoices(choices, n, site)
		return len(choices) > before
	}
	// Row-major stands in for a base format that a node cannot work in.
	fallbacks := slices.Compact([]formats.OprFormat{s.context.BaseOprFormat(), rowMajor})
	fallBack := func(device graph.Device, to []formats.OprFormat) {
		for _, f := range to {
			if offer(device, f) {
				return
			}
		}
	}

	device := s.context.device
	for _, f := range distinctFor(n, s.legalFor(n.Op.Kind())) {
		offer(device, f)
	}
	if len(choices) == 0 {
		fallBack(device, fallbacks[1:])
	}
	if device != graph.CPU && (len(choices) == 0 || doesNoWork(n.Op)) {
		fallBack(graph.CPU, fallbacks)
	}
	return choices
}

func (s *surveyor) legalFor(kind string) []formats.OprFormat {
	if s.legal[kind] == nil {
		s.legal[kind] = s.context.legal(kind)
	}
	return s.legal[kind]
}

// distinctFor leaves out the formats that would mean the same to n as an earlier one.
func distinctFor(n *graph.Node, legal []formats.OprFormat) []formats.OprFormat {
	reads, writes := slices.ContainsFunc(n.Inputs, isImage), slices.ContainsFunc(n.Outputs, isImage)
	switch {
	case reads && writes:
		return legal
	case reads || writes:
		return slices.DeleteFunc(slices.Clone(legal), formats.OprFormat.IsHybrid)
	default:
		return legal[:1]
	}
}

func doesNoWork(op graph.Op) bool {
	switch op.(type) {
	case opr.Constant, opr.Reshape, opr.Reinterpret:
		return true
	default:
		return false
	}
}

// appendChoices adds the site's kernel if there is one, and then its fused variants.
func (s *surveyor) appendChoices(choices []*choice, n *graph.Node, site profiles.Site) []*choice {
	inputs, outputs, ok := n.Formats(site.Format)
	if !ok {
		return choices
	}
	if err := cmp.Or(setFormats(site.In, inputs), setFormats(site.Out, outputs)); err != nil {
		s.err = err
		return choices
	}
	unfused := s.choiceAt(site)
	if unfused == nil {
		return choices
	}
	choices = append(choices, unfused)
	canTake := len(inputs) > 0 && s.comesFused(n.Inputs[0], label{site.Device, inputs[0], true})
	canGive := s.mayFuseOutput(n)
	for _, fused := range [...]struct{ in, out bool }{{true, false}, {false, true}, {true, true}} {
		if fused.in && !canTake || fused.out && !canGive {
			continue
		}
		site.FusedIn, site.FusedOut = fused.in, fused.out
		if c := s.choiceAt(site); c != nil {
			choices = append(choices, c)
		}
	}
	return choices
}

func setFormats(types []graph.Type, asked []formats.Format) error {
	for i, f := range asked {
		if types[i].Format != f && !f.Valid() {
			return fmt.Errorf("its layout rule asks for the unknown format %q", f)
		}
		types[i].Format = f
	}
	return nil
}

// choiceAt returns nil if the site has no kernel.
func (s *surveyor) choiceAt(site profiles.Site) *choice {
	k, ok := s.ask(site)
	if !ok {
		return nil
	}
	labels := make([]int, 0, len(site.In)+len(site.Out))
	for i, t := range site.In {
		labels = append(labels, s.labels.number(label{site.Device, t.Format, site.FusedIn && i == 0}))
	}
	for _, t := range site.Out {
		labels = append(labels, s.labels.number(label{site.Device, t.Format, site.FusedOut}))
	}
	return &choice{
		Choice:  solver.Choice{Inputs: slices.Clip(labels[:len(site.In)]), Outputs: labels[len(site.In):], Cost: nanoseconds(k.Cost)},
		plan:    graph.Plan{Format: site.Format, Device: site.Device, Kernel: k.Name, Cost: k.Cost},
		fusedIn: site.FusedIn, fusedOut: site.FusedOut,
	}
}
