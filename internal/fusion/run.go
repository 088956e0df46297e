package fusion

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// A run is nodes of which each but the first is elementwise, and is the only reader of the one before.
type run []member

// A member is a node whose chain starts from the result of the member before it.
type member struct {
	*graph.Node
	chain.Chain
	pads []*pad
}

// A read is a member's first input, or one of its operands.
type read struct {
	member *graph.Node
	value  *graph.Value
	first  bool
}

func (r run) out() *graph.Value { return r[len(r)-1].Outputs[0] }

func (r run) pads() (pads []*pad) {
	for _, m := range r {
		pads = append(pads, m.pads...)
	}
	return pads
}

// reads returns what r reads from outside.
func (r run) reads() []read {
	reads := []read{{r[0].Node, r[0].X, true}}
	for _, m := range r {
		for _, y := range m.Operands() {
			reads = append(reads, read{m.Node, y, false})
		}
	}
	return reads
}

// swapped returns an elementwise run that starts from the other operand of its first step.
func (r run) swapped() (_ run, ok bool) {
	r = slices.Clone(r)
	r[0].Chain, ok = r[0].Swapped()
	return r, ok && !slices.Contains(r[0].Operands(), r[0].X)
}

// chain returns the steps of all the members. An 8-bit value between two is rounded as if it had been stored.
func (r run) chain() chain.Chain {
	c := r[0].Chain
	for _, m := range r[1:] {
		if m.X.IsQuantized() {
			c = c.Then(rounding(r[0].Node, m.X.Encoding)...)
		}
		c = c.Then(m.Steps...)
	}
	return c
}

// fuse returns one node that does the work of r and of some of its Pads, or nil if no operator can.
func (r run) fuse(taken []*pad, slots map[read]Slots) *Variant {
	v := &Variant{Node: &graph.Node{Name: r[0].Name, Outputs: []*graph.Value{r.out()}}, pads: len(taken)}
	op, first, operands := r[0].Op, slots[read{r[0].Node, r[0].X, true}], map[*graph.Value]Slots{}
	r = slices.Clone(r)
	for i, m := range r {
		for _, y := range m.Operands() {
			at := slices.IndexFunc(m.pads, func(p *pad) bool { return p.padded == read{m.Node, y, false} })
			if at < 0 {
				operands[y] |= slots[read{m.Node, y, false}]
			}
		}
		for _, p := range m.pads {
			takes := slices.Contains(taken, p)
			r[i].Chain = p.readBy(r[i].Chain, takes)
			switch {
			case takes && p.padded.first:
				op, v.ahead = p.host, true
			case takes:
				operands[p.Inputs[0]] |= slots[p.padded]
			case p.padded.first:
				first = Private
			}
		}
	}
	for _, p := range taken {
		v.hold(p.Node)
	}
	v.Origins = append(v.Origins, r[0].Origins...)
	for _, m := range r[1:] {
		v.hold(m.Node)
	}
	v.Op, v.Inputs = r.operator(op)
	v.Slots = []Slots{first}
	for _, y := range v.Inputs[1:] {
		v.Slots = append(v.Slots, operands[y])
	}
	if types, err := v.Op.Infer(graph.Types(v.Inputs)); err != nil || !types[0].Equal(r.out().Type) {
		return nil
	}
	return v
}

// operator returns op, which is the first member's, in the form that does all of r, and its inputs.
func (r run) operator(op graph.Op) (graph.Op, []*graph.Value) {
	c, out := r.chain(), r.out().Encoding
	conv, convolves := op.(opr.Convolver)
	_, converts := op.(opr.TypeCvt)
	switch {
	case convolves && c.X.IsQuantized():
		common := conv.Common()
		common.Output = out
		common, c.Steps = mergeScales(common, c.Steps)
		op = chain.WithConv(op, common)
	case converts && len(r) == 1, !converts && !chain.IsElementwise(r[0].Node):
	case c.X.Encoding != out || out.IsQuantized() || slices.ContainsFunc(c.Operands(), isQuantized):
		op = opr.ElemwiseMultiType{Output: out}
	default:
		op = opr.Elemwise{}
	}
	if chained, ok := op.(opr.Chained); ok {
		return c.Bind(chained)
	}
	return op, []*graph.Value{c.X}
}
