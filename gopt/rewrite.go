package gopt

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/unique"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

// A rewriter turns a plan into a graph. Nodes keep their order, except that a fused producer
// waits for its consumer, and a node that takes its producer's sums follows that at once.
// A relayout or a Constant comes just ahead of the first node that needs it.
type rewriter struct {
	*plan
	out    *graph.Graph
	names  unique.Names
	makers map[*graph.Value]*choice
	// averagers holds the choice that takes the sums of a value.
	averagers map[*graph.Value]*choice
	trees     map[*graph.Value][]solver.Relayout
	copies    map[placement]*graph.Value
	// constants holds the copies of each Constant's value.
	constants map[*graph.Value][]*graph.Value
}

// A placement is a value under one label.
type placement struct {
	value *graph.Value
	label int
}

// rewrite returns the planned graph, and what was chosen to be fused into each of its nodes.
func rewrite(p *plan, costs profiles.CostModel, at typical) (*graph.Graph, map[string][]string, error) {
	g := p.graph
	w := &rewriter{
		plan:      p,
		out:       &graph.Graph{Name: g.Name, Metadata: g.Metadata, Conditions: g.Conditions, Target: string(p.context.target), Inputs: slices.Clone(g.Inputs), Outputs: slices.Clone(g.Outputs)},
		names:     namesIn(g),
		makers:    map[*graph.Value]*choice{},
		averagers: map[*graph.Value]*choice{},
		trees:     map[*graph.Value][]solver.Relayout{},
		copies:    make(map[placement]*graph.Value, len(p.tensors)),
		constants: map[*graph.Value][]*graph.Value{},
	}
	p.routes(func(v *graph.Value, hops []solver.Relayout) { w.trees[v] = hops })
	choices, fused := w.inOrder(), map[string][]string{}
	for i, port := range g.Inputs {
		w.out.Inputs[i].Value = w.define(placement{port.Value, p.chosen(i)[0].Outputs[0]}, port.Value.Name, nil)
	}
	for _, c := range choices {
		if !c.fusedOut && !c.summedIn && !isConstant(c.variant.Node) {
			w.emitChain(c)
		}
		if c.summedOut && w.averagers[c.variant.Outputs[0]] != nil {
			w.emitChain(w.averagers[c.variant.Outputs[0]])
		}
		if len(c.variant.Others) > 0 {
			fused[c.variant.Name] = c.variant.Others
		}
	}
	firstOutput := len(p.units) - len(g.Outputs)
	for i, port := range g.Outputs {
		c := p.chosen(firstOutput + i)[0]
		w.out.Outputs[i].Value = w.read(port.Value, c.Inputs[0], label{device: c.plan.Device, format: c.plan.Format.In})
	}
	for _, n := range g.Nodes {
		if isConstant(n) && w.constants[n.Outputs[0]] == nil {
			w.constant(n.Outputs[0], label{device: graph.CPU, format: formats.NCHW})
		}
	}
	return w.out, fused, w.chooseWeightFormats(costs, fused, at)
}

// inOrder returns the plan's choices for nodes in the order of the graph, and takes note of them.
func (w *rewriter) inOrder() (choices []*choice) {
	unitOf := make(map[*graph.Node]int, len(w.units))
	for i, u := range w.units {
		unitOf[u.node] = i
	}
	for _, n := range w.graph.Nodes {
		at, own := unitOf[n]
		if own { // or else it is part of another's group
			choices = append(choices, w.chosen(at)...)
		}
	}
	for _, c := range choices {
		w.names[c.variant.Name] = true
		for _, v := range c.variant.Outputs {
			w.names[v.Name] = true
		}
		if c.fusedOut {
			w.makers[c.variant.Outputs[0]] = c
		}
		if c.summedIn {
			w.averagers[c.variant.Inputs[0]] = c
		}
	}
	return choices
}

// emitChain emits last and the nodes fused into it, after every relayout that any of them needs.
func (w *rewriter) emitChain(last *choice) {
	chain := []*choice{last}
	for c := last; c.fusedIn; {
		c = w.makers[c.variant.Inputs[0]]
		chain = append(chain, c)
	}
	var nodes []*graph.Node
	for _, c := range slices.Backward(chain) {
		n := &graph.Node{Name: c.variant.Name, Op: c.variant.Op, Plan: c.plan}
		wanted, _, _ := c.variant.Formats(c.plan.Format)
		for i, v := range c.variant.Inputs {
			n.Inputs = append(n.Inputs, w.read(v, c.Inputs[i], label{device: c.plan.Device, format: wanted[i]}))
		}
		for i, v := range c.variant.Outputs {
			w.define(placement{v, c.Outputs[i]}, v.Name, n)
		}
		nodes = append(nodes, n)
	}
	w.out.Nodes = append(w.out.Nodes, nodes...)
}

// read returns v for a reader that has that label in the solver's problem, and wants it so.
func (w *rewriter) read(v *graph.Value, number int, wanted label) *graph.Value {
	if isConstant(v.Producer) {
		return w.constant(v, wanted)
	}
	return w.fetch(placement{v, number})
}

// constant returns a Constant's value under a label. The first copy keeps the names.
func (w *rewriter) constant(v *graph.Value, l label) *graph.Value {
	copies := w.constants[v]
	at := slices.IndexFunc(copies, func(c *graph.Value) bool { return c.Device == l.device && c.Format == l.format })
	if at >= 0 {
		return copies[at]
	}
	n := &graph.Node{Name: v.Producer.Name, Op: v.Producer.Op, Plan: graph.Plan{Format: formats.Plain(l.format), Device: l.device, Kernel: profiles.View}}
	made := &graph.Value{Name: v.Name, Type: v.In(l.format), Producer: n, Device: l.device}
	if len(copies) > 0 {
		n.Name = w.copyName(v, l)
		made.Name = n.Name
	}
	n.Outputs, w.constants[v], w.out.Nodes = []*graph.Value{made}, append(copies, made), append(w.out.Nodes, n)
	return made
}

func (w *rewriter) copyName(v *graph.Value, l label) string {
	return w.names.Fresh(v.Name + "@" + strings.ReplaceAll(l.String(), ":", "."))
}

// fetch returns a placement's value, after emitting the relayouts that lead to it.
func (w *rewriter) fetch(at placement) *graph.Value {
	v := w.copies[at]
	if v != nil {
		return v
	}
	tree := w.trees[at.value]
	hop := tree[slices.IndexFunc(tree, func(r solver.Relayout) bool { return r.To == at.label })]
	source, to := w.fetch(placement{at.value, hop.From}), w.labels.list[hop.To]
	if w.labels.list[hop.From].summed { // the same value, so the hop's nanosecond goes to its producer
		source.Producer.Plan.Cost = microseconds(nanoseconds(source.Producer.Plan.Cost) + hop.Cost)
		w.copies[at] = source
		return source
	}
	n := &graph.Node{
		Name: w.copyName(at.value, to), Op: opr.Relayout{}, Inputs: []*graph.Value{source},
		Plan: graph.Plan{
			Format: formats.OprFormat{In: source.Format, Out: to.format}, Device: to.device,
			Kernel: w.tables[at.value].kernel(hop), Cost: microseconds(hop.Cost),
		},
	}
	if to.device == graph.CPU {
		n.Plan.Device = source.Device // a download is the device's work too
	}
	w.out.Nodes = append(w.out.Nodes, n)
	return w.define(at, n.Name, n)
}

// define makes a placement's value, as the next output of its producer.
func (w *rewriter) define(at placement, name string, producer *graph.Node) *graph.Value {
	l := w.labels.list[at.label]
	v := &graph.Value{Name: name, Type: l.typeOf(at.value), Producer: producer, Device: l.device, Fused: l.fused}
	if producer != nil {
		producer.Outputs = append(producer.Outputs, v)
	}
	w.copies[at] = v
	return v
}

func (w *rewriter) chooseWeightFormats(costs profiles.CostModel, fused map[string][]string, at typical) error {
	packer, packs := costs.(profiles.WeightPacker)
	for _, n := range w.out.Nodes {
		n.Plan.WeightFormat = opr.StoredWeightFormat(n.Op)
		if n.Plan.WeightFormat == "" || !packs {
			continue
		}
		site := profiles.SiteOf(n)
		site.Folded, site.Op, site.In, site.Out = fused[n.Name], at.op(n.Op), at.types(n.Inputs...), at.types(n.Outputs...)
		f := packer.WeightFormat(site)
		if f == "" {
			continue
		}
		if !f.IsWeight() || f.Rank() != n.Plan.WeightFormat.Rank() {
			return n.Errorf("its weights cannot be in %q: want an order of the axes of %s, perhaps with blocks, as in OIHW16i16o", f, n.Plan.WeightFormat)
		}
		n.Plan.WeightFormat = f
	}
	return nil
}
