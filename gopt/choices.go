package gopt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/fusion"
	"github.com/layoutopt/layoutopt/internal/lower"
	"github.com/layoutopt/layoutopt/internal/region"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var rowMajor = formats.Plain(formats.NCHW)

// offer adds to u the ways to run one variant.
func (s *pricer) offer(u *unit, v *fusion.Variant) {
	for _, out := range v.Outputs {
		s.meet(out, tensorName(v, out))
	}
	if isConstant(v.Node) {
		u.choices = []*choice{{
			Choice:  solver.Choice{Outputs: []int{s.labels.number(stored)}},
			variant: v, plan: graph.Plan{Kernel: profiles.View}, inBase: true,
		}}
		s.weigh(v.Op, u.choices)
		return
	}
	if region.IsBorder(v.Node) {
		s.offerBorder(u, v)
		return
	}
	before := len(u.choices)
	defer func() { s.weigh(v.Op, u.choices[before:]) }()
	onDevice := s.offerOn(u, v, s.context.device, false)
	everyFormat := s.Placement == ByCost || s.pinnedToCPU(v)
	switch {
	case s.context.device == graph.CPU:
	case everyFormat || s.listing || !onDevice || doesNoWork(v.Op):
		s.offerOn(u, v, graph.CPU, everyFormat)
	default:
		u.heldOnDevice = true
	}
}

// leavesDevice reports whether n will run on the CPU though the context has a device. A table's costs
// say nothing of views, so it is not asked.
func (s *pricer) leavesDevice(n *graph.Node) bool {
	device := s.context.device
	if device == graph.CPU || s.Table != nil || isConstant(n) || region.IsBorder(n) {
		return false
	}
	return !runsRowMajor(s.Costs, device, n, graph.Types(n.Inputs), graph.Types(n.Outputs)) || s.pinnedToCPU(&fusion.Variant{Node: n})
}

// runsRowMajor reports whether a device has a kernel for n on those row-major types.
func runsRowMajor(costs profiles.CostModel, device graph.Device, n *graph.Node, in, out []graph.Type) bool {
	_, runs := costs.Kernel(profiles.Site{Op: n.Op, Node: n.Name, Format: rowMajor, In: in, Out: out, Device: device, From: device})
	return runs
}

// tensorName returns what a Site calls an output: the last node that has a part in it, if it has no other.
func tensorName(v *fusion.Variant, out *graph.Value) string {
	if len(v.Outputs) > 1 {
		return out.Name
	}
	return v.Last()
}

// offerOn adds v's choices on one device, and reports whether there are any.
func (s *pricer) offerOn(u *unit, v *fusion.Variant, device graph.Device, everyFormat bool) bool {
	site := profiles.Site{
		SameInputs: lower.SameInputs(v.Inputs),
		Op:         s.typical.op(v.Op), In: s.typical.types(v.Inputs...), Out: s.typical.types(v.Outputs...), Device: device, From: device, Node: v.Name, Folded: v.Others,
		InPlace: s.sharing.InPlace[v.Node], DenseOut: len(v.Outputs) == 1 && s.sharing.Dense[v.Outputs[0]], OwnOut: s.sharing.Copies[v.Node],
		Open: len(v.Outputs) == 1 && v.Outputs[0].Shape.IsOpen(),
	}
	key := s.repeatKey(v, &site, everyFormat)
	earlier, repeats := s.earlierChoices(key, v.Op)
	if repeats {
		s.repeat(u, v, earlier)
		return len(earlier) > 0
	}
	before, base := len(u.choices), s.context.BaseOprFormat()
	_, _, takesBase := v.Formats(base)
	offered := s.formatsToOffer(v.Node, everyFormat)
	try := func(f formats.OprFormat) {
		site.Format = f
		s.offerAt(u, v, &site, f == base || f == rowMajor && !takesBase)
		s.offerBFloat16(u, v, site)
	}
	for _, f := range offered {
		try(f)
	}
	// Row-major stands in for a base format that a node cannot work in.
	if (len(u.choices) == before || s.listing) && !slices.Contains(offered, rowMajor) {
		try(rowMajor)
	}
	s.rememberChoices(key, v.Op, u.choices[before:])
	return len(u.choices) > before
}

// An offerKey is all that decides which formats a node is asked about.
type offerKey struct {
	kind          string
	reads, writes rankSet
	everyFormat   bool
}

type rankSet uint16

func ranksOf(values []*graph.Value) (ranks rankSet) {
	for _, v := range values {
		ranks |= 1 << len(v.Shape)
	}
	return ranks
}

// has reports whether f is for one of the ranks.
func (ranks rankSet) has(f formats.Format) bool { return ranks&(1<<f.Rank()) != 0 }

// effect returns what f comes to for tensors of those ranks.
func (ranks rankSet) effect(f formats.Format) formats.Format {
	if !ranks.has(f) {
		return formats.NCHW
	}
	return f.For(make(formats.Shape, f.Rank()))
}

func (s *pricer) formatsToOffer(n *graph.Node, everyFormat bool) []formats.OprFormat {
	key := offerKey{n.Op.Kind(), ranksOf(n.Inputs), ranksOf(n.Outputs), everyFormat}
	if s.offered[key] == nil {
		legal := s.context.legal(key.kind)
		for _, f := range s.context.available {
			if everyFormat {
				legal = including(legal, formats.Plain(f))
			}
		}
		s.offered[key] = distinctFor(n, legal)
	}
	return s.offered[key]
}

// distinctFor leaves out the formats that would mean the same to n as an earlier one, and those
// that are for none of its ranks. The first, which is the base format, always stays.
func distinctFor(n *graph.Node, legal []formats.OprFormat) (distinct []formats.OprFormat) {
	reads, writes := ranksOf(n.Inputs), ranksOf(n.Outputs)
	applies := func(ranks rankSet, f formats.Format) bool {
		return f == legal[0].In || f == formats.NCHW || ranks.has(f)
	}
	var effects []formats.OprFormat
	for _, f := range legal {
		effect := formats.OprFormat{In: reads.effect(f.In), Out: writes.effect(f.Out)}
		meant := f.IsHybrid() && applies(reads, f.In) && applies(writes, f.Out) || !f.IsHybrid() && applies(reads|writes, f.In)
		if meant && !slices.Contains(effects, effect) {
			distinct, effects = append(distinct, f), append(effects, effect)
		}
	}
	return distinct
}

func doesNoWork(op graph.Op) bool {
	switch op.(type) {
	case opr.Constant, opr.Reshape, opr.Reinterpret:
		return true
	default:
		return false
	}
}

// offerAt adds the site's kernel if there is one, and then the fused ones.
func (s *pricer) offerAt(u *unit, v *fusion.Variant, site *profiles.Site, inBase bool) {
	inputs, outputs, ok := v.Formats(site.Format)
	if !ok {
		return
	}
	if err := cmp.Or(setFormats(site.In, inputs), setFormats(site.Out, outputs)); err != nil {
		s.err = err
		return
	}
	site.FusedIn, site.FusedOut = false, false
	unfused := s.choiceAt(v, site)
	if unfused == nil {
		return
	}
	unfused.inBase = inBase
	s.addWithSmaller(u, site, unfused)
	s.offerSums(u, v, *site, unfused)
	canTake := len(inputs) > 0 && s.comesFused(v.Inputs[0], labelFor(site.In[0], site.Device, true, false))
	canGive := s.mayFuseOutput(v)
	for _, fused := range [...]struct{ in, out bool }{{true, false}, {false, true}, {true, true}} {
		if fused.in && !canTake || fused.out && !canGive {
			continue
		}
		site.FusedIn, site.FusedOut = fused.in, fused.out
		c := s.choiceAt(v, site)
		if c != nil {
			s.addWithSmaller(u, site, c)
		}
	}
}

func (s *pricer) addWithSmaller(u *unit, site *profiles.Site, c *choice) {
	s.add(u, c)
	for _, smaller := range s.smallerKernels(site, c) {
		s.add(u, smaller)
	}
}

func (s *pricer) add(u *unit, c *choice) {
	u.choices = append(u.choices, c)
	if c.fusedOut || c.summedOut {
		facts := s.facts[c.variant.Outputs[0]]
		facts.fused = including(facts.fused, s.labels.list[c.Outputs[0]])
	}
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
func (s *pricer) choiceAt(v *fusion.Variant, site *profiles.Site) *choice {
	k, ok := s.ask(site)
	if !ok {
		return nil
	}
	labels := make([]int, 0, len(site.In)+len(site.Out))
	for i, t := range site.In {
		labels = append(labels, s.labelOf(v.Inputs[i], labelFor(t, site.Device, site.FusedIn && i == 0, site.SummedIn)))
	}
	for _, t := range site.Out {
		labels = append(labels, s.labels.number(labelFor(t, site.Device, site.FusedOut, site.SummedOut)))
	}
	return &choice{
		Choice:  solver.Choice{Inputs: slices.Clip(labels[:len(site.In)]), Outputs: labels[len(site.In):], Cost: nanoseconds(k.Cost)},
		variant: v, packedBytes: k.WeightBytes,
		plan:    graph.Plan{Format: site.Format, Device: site.Device, Kernel: k.Name, Cost: k.Cost},
		fusedIn: site.FusedIn, fusedOut: site.FusedOut, summedIn: site.SummedIn, summedOut: site.SummedOut,
	}
}
