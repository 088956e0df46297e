package fusion

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/opr"
)

// Split returns a finer group for n, in which the padding and each post-op that the model gives as
// part of a node is a node of its own, named as in conv/pad and conv/relu. It is nil if there is none.
func (f *Groups) Split(n *graph.Node) *Group {
	r := f.runAt(n)
	var parts run
	for _, m := range r {
		parts = append(parts, f.parts(m)...)
	}
	if len(parts) > 0 {
		f.splitPadding(&parts[0])
	}
	if len(parts) == len(r) && len(parts.pads()) == len(r.pads()) && (r == nil || len(r[0].pads) == 0) {
		return nil
	}
	g := newGroup(parts)
	if g != nil {
		g.addVariants(parts, 0, nil)
	}
	return g
}

// parts returns m's own work, and then each of its steps. The values between them are floats.
func (f *Groups) parts(m member) (parts run) {
	own := 0
	if chain.IsElementwise(m.Node) {
		own = 1
	}
	if len(m.Steps) <= own {
		return run{m}
	}
	between := graph.Type{Shape: m.Outputs[0].Shape}.In(formats.NCHW)
	if !m.Outputs[0].IsQuantized() {
		between.Encoding = m.Outputs[0].Encoding
	}
	part := member{Node: &graph.Node{Name: m.Name, Op: m.Op, Inputs: m.Inputs[:1], Origins: m.Origins}, Chain: chain.New(m.X, m.Steps[:own]...)}
	for _, s := range m.Steps[own:] {
		name := f.options.Fresh(m.Name + "/" + string(s.Mode))
		x := &graph.Value{Name: f.options.Fresh(name + "/in"), Type: between, Device: graph.CPU}
		part.Outputs = []*graph.Value{x}
		parts = append(parts, part)
		part = member{Node: &graph.Node{Name: name, Op: opr.Elemwise{}}, Chain: chain.New(x, s)}
	}
	part.Outputs = m.Outputs
	parts = append(parts, part)
	for i, part := range parts {
		for _, p := range m.pads {
			if p.padded.first && i == 0 || !p.padded.first && len(part.Steps) > 0 && part.Steps[0].Y == p.padded.value {
				own := *p
				own.padded.member = part.Node
				parts[i].pads = append(parts[i].pads, &own)
			}
		}
	}
	return parts
}

// splitPadding gives all of a convolution's padding to a Pad, which it can still take in.
func (f *Groups) splitPadding(m *member) {
	op, convolves := m.Op.(opr.Convolver)
	if !convolves || chain.Is[opr.ConvolutionBackwardData](m.Node) || op.Common().Pad == [4]int{} {
		return
	}
	p := &pad{Node: &graph.Node{Inputs: []*graph.Value{m.X}}, host: op}
	if len(m.pads) > 0 && m.pads[0].padded.first {
		p.Node, p.host, m.pads = new(*m.pads[0].Node), m.pads[0].host, m.pads[1:]
	} else {
		p.Name = f.options.Fresh(m.Name + "/pad")
	}
	bare := p.host.(opr.Convolver).Common()
	p.Op = opr.Pad{Before: []int{0, 0, bare.Pad[0], bare.Pad[1]}, After: []int{0, 0, bare.Pad[2], bare.Pad[3]}, Border: opr.BorderConstant}
	types, err := p.Op.Infer(graph.Types(p.Inputs))
	if err != nil {
		return
	}
	bare.Pad = [4]int{}
	p.Outputs = []*graph.Value{{Name: f.options.Fresh(p.Name + "/out"), Type: types[0].In(formats.NCHW), Device: graph.CPU}}
	m.Node = new(*m.Node)
	m.Op, p.padded = chain.WithConv(op, bare), read{m.Node, m.X, true}
	m.pads = append([]*pad{p}, m.pads...)
}
