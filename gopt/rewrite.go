package gopt

import (
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/gopt/solver"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// A rewriter turns a plan into a graph. Nodes keep their order, except that a fused producer
// waits for its consumer. A relayout comes just ahead of the first node that needs it.
type rewriter struct {
	*space
	plan   *plan
	out    *graph.Graph
	names  nameSet
	stepOf map[*graph.Node]int
	copies map[placement]*graph.Value
}

// A placement is a tensor under one label.
type placement struct{ tensor, label int }

func (s *space) rewrite(p *plan) *graph.Graph {
	g := s.graph
	w := &rewriter{
		space:  s,
		plan:   p,
		out:    &graph.Graph{Name: g.Name, Metadata: g.Metadata, Target: string(s.context.target), Inputs: slices.Clone(g.Inputs), Outputs: slices.Clone(g.Outputs)},
		names:  namesIn(g),
		stepOf: make(map[*graph.Node]int, len(g.Nodes)),
		copies: make(map[placement]*graph.Value, len(s.tensors)),
	}
	for i, st := range s.steps {
		w.stepOf[st.node] = i
	}
	for i, port := range g.Inputs {
		w.out.Inputs[i].Value = w.define(placement{s.steps[i].outputs[0], p.chosen[i].Outputs[0]}, port.Value.Name, port.Value.Type, nil)
	}
	for _, n := range g.Nodes {
		if !p.chosen[w.stepOf[n]].fusedOut {
			w.emitChain(n)
		}
	}
	firstOutput := len(s.steps) - len(g.Outputs)
	for i := range g.Outputs {
		w.out.Outputs[i].Value = w.inputs(firstOutput + i)[0]
	}
	return w.out
}

// emitChain emits last and the nodes fused into it, after every relayout that any of them needs.
func (w *rewriter) emitChain(last *graph.Node) {
	chain := []*graph.Node{last}
	for n := last; w.plan.chosen[w.stepOf[n]].fusedIn; {
		n = n.Inputs[0].Producer
		chain = append(chain, n)
	}
	slices.Reverse(chain)
	for i, n := range chain {
		at := w.stepOf[n]
		st, c := w.steps[at], w.plan.chosen[at]
		chain[i] = &graph.Node{Name: n.Name, Op: n.Op, Inputs: w.inputs(at), Plan: c.plan}
		for j, v := range n.Outputs {
			w.define(placement{st.outputs[j], c.Outputs[j]}, v.Name, v.Type, chain[i])
		}
	}
	w.out.Nodes = append(w.out.Nodes, chain...)
}

// inputs returns the values that a step reads.
func (w *rewriter) inputs(step int) []*graph.Value {
	var values []*graph.Value
	for i, t := range w.steps[step].inputs {
		values = append(values, w.fetch(placement{t, w.plan.chosen[step].Inputs[i]}))
	}
	return values
}

// fetch returns a placement's value, after emitting the relayouts that lead to it.
func (w *rewriter) fetch(at placement) *graph.Value {
	if v := w.copies[at]; v != nil {
		return v
	}
	tree := w.plan.Relayouts[at.tensor]
	hop := tree[slices.IndexFunc(tree, func(r solver.Relayout) bool { return r.To == at.label })]
	source := w.fetch(placement{at.tensor, hop.From})
	n := &graph.Node{
		Name:   w.names.fresh(w.tensors[at.tensor].Name + "@" + strings.ReplaceAll(w.labels.list[at.label].String(), ":", ".")),
		Op:     opr.Relayout{},
		Inputs: []*graph.Value{source},
		Plan:   w.relayouts[at.tensor].plans[[2]int{hop.From, hop.To}],
	}
	w.out.Nodes = append(w.out.Nodes, n)
	return w.define(at, n.Name, source.Type, n)
}

// define makes a placement's value, as the next output of its producer.
func (w *rewriter) define(at placement, name string, t graph.Type, producer *graph.Node) *graph.Value {
	l := w.labels.list[at.label]
	v := &graph.Value{Name: name, Type: t.In(l.format), Producer: producer, Device: l.device, Fused: l.fused}
	if producer != nil {
		producer.Outputs = append(producer.Outputs, v)
	}
	w.copies[at] = v
	return v
}
