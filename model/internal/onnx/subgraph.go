package onnx

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

// captures returns the values that the call's bodies may read from outside. Constants are left out, since each body holds its own.
func (c *call) captures() (values []*value) {
	listed := map[*value]bool{}
	for _, name := range c.reads() {
		v := c.values[name]
		if v == nil || v.Dynamic {
			continue
		}
		if c.sequences[v] != nil && c.sequences[v].stacked != nil && !c.isConstant(c.sequences[v].stacked) {
			v = c.sequences[v].stacked
		}
		for _, t := range c.tensorsIn(v) {
			if !listed[t] && !c.isConstant(t) {
				values, listed[t] = append(values, t), true
			}
		}
	}
	return values
}

// subgraphOf returns a body whose inputs are like some operands, and then the captured values.
// fill is given the first of those, and returns its outputs.
func (c *call) subgraphOf(operands, captured []*value, fill func(inputs []*value) []*value) *graph.Graph {
	b := c.builder
	g, outerValues := &graph.Graph{}, map[string]*value{}
	defer func(outer *graph.Graph, placed map[*value]*value, t *trace, stem string) {
		b.graph, b.placed, b.trace, b.stem = outer, placed, t, stem
		maps.Copy(b.values, outerValues)
	}(b.graph, b.placed, b.trace, b.stem)
	b.graph, b.placed, b.trace = g, map[*value]*value{}, nil

	var inputs []*value
	inner := map[*value]*value{}
	for i, v := range slices.Concat(operands, captured) {
		inputs = append(inputs, g.AddInput(b.freshName(), v.Type))
		if i >= len(operands) {
			inner[v] = inputs[i]
		}
	}
	for _, name := range c.reads() {
		if b.values[name] != nil && outerValues[name] == nil {
			outerValues[name], b.values[name] = b.values[name], b.within(b.values[name], inner)
		}
	}
	listed := map[*value]bool{}
	for i, v := range fill(inputs[:len(operands)]) {
		port := graph.Port{Name: b.place(v).Name, Value: b.place(v)}
		if listed[v] {
			port.Name += "/" + strconv.Itoa(i) + "'"
		}
		g.Outputs, listed[v] = append(g.Outputs, port), true
	}
	g.Prune()
	return g
}

// within returns what stands for v in a body, given the inputs that stand for captured tensors.
func (b *builder) within(v *value, inner map[*value]*value) *value {
	s := b.sequences[v]
	switch {
	case inner[v] != nil:
		return inner[v]
	case s == nil:
		return v
	case inner[s.stacked] != nil:
		return b.newSequence(v.DType, &sequence{items: b.slicesOf(inner[s.stacked], 0), stacked: inner[s.stacked]})
	}
	return b.newSequence(v.DType, &sequence{items: lists.Map(s.items, func(item *value) *value { return b.within(item, inner) }), earlier: s.earlier})
}

// control adds the node of an operator with bodies, less the captured values that none of them reads.
func (c *call) control(op graph.Control, operands, captured []*value) []*value {
	read := make([]bool, len(captured))
	for _, g := range op.Bodies() {
		uses := g.Uses()
		for i, port := range g.Inputs[len(operands):] {
			read[i] = read[i] || uses[port.Value] != nil
		}
	}
	kept := slices.DeleteFunc(span(0, len(operands)+len(captured)), func(i int) bool { return i >= len(operands) && !read[i-len(operands)] })
	for _, g := range op.Bodies() {
		g.Inputs = lists.Pick(g.Inputs, kept)
	}
	return c.addNode(op, lists.Pick(slices.Concat(operands, captured), kept))
}

// ungroup returns the tensors of some bindings, with no scales.
func (b *builder) ungroup(bindings []binding) (tensors []*value) {
	for _, each := range bindings {
		tensors = append(tensors, lists.Map(b.tensorsIn(each.value), b.bare)...)
	}
	return tensors
}

// regroup is the inverse of ungroup: it returns bindings like those, but of the first of other tensors.
func (b *builder) regroup(like []binding, tensors []*value) []binding {
	return lists.Map(like, func(each binding) binding {
		count := len(b.tensorsIn(each.value))
		if b.sequences[each.value] == nil {
			each.value = tensors[0]
		} else {
			each.value = b.newSequence(each.value.DType, &sequence{items: tensors[:count:count]})
		}
		tensors = tensors[count:]
		return each
	})
}

// wantAlike leaves a node to the tail unless both lists have the same types and lengths.
func (b *builder) wantAlike(some, others []binding) {
	for i, each := range some {
		x, y := each.value, others[i].value
		sameType := func(x, y *value) bool { return x.DType == y.DType && x.Shape.Equal(y.Shape) }
		s, t := b.sequences[x], b.sequences[y]
		if (s == nil) != (t == nil) || s != nil && (s.earlier != nil || t.earlier != nil) || !slices.EqualFunc(b.tensorsIn(x), b.tensorsIn(y), sameType) {
			bail.If(errNeedsValue)
		}
	}
}

// ifOnValues translates both branches of an If. One that has a fault at these shapes is left out.
func ifOnValues(c *call) *value {
	operands, captured := []*value{c.oneElement(c.input(0), formats.Bool)}, c.captures()
	wanted := slices.DeleteFunc(span(0, len(c.outputs)), func(i int) bool { return !c.wants(i) })
	var op opr.If
	var results []binding
	translate := func(holds bool) (g *graph.Graph) {
		source := c.branch(holds)
		err := bail.Try(func() {
			g = c.subgraphOf(operands, captured, func([]*value) []*value {
				own := c.expand(source, wanted)
				if results == nil {
					results = own
				}
				c.wantAlike(results, own)
				return c.ungroup(own)
			})
		})
		if err != nil && (op.Fault != "" || errors.Is(err, errNeedsValue) || errors.Is(err, onnxpb.ErrTooManyNodes)) {
			bail.If(err)
		}
		if err != nil {
			op.Fault = fmt.Sprintf("its condition %s is %v, and that branch cannot hold at these shapes: %v", c.describe(c.inputs[0]), holds, err)
		}
		return g
	}
	op.Then = translate(true)
	op.Else = translate(false)
	var tensors []*value
	if len(op.Bodies()[0].Outputs) > 0 {
		tensors = c.control(op, operands, captured)
	}
	all := make([]binding, len(c.outputs))
	for i, result := range c.regroup(results, tensors) {
		all[wanted[i]] = result
	}
	return c.results(all)
}

// describe names a tensor, and the model's inputs that it comes from if those are few.
func (b *builder) describe(name string) string {
	const mostNamed = 3
	var sources []string
	for _, n := range schedule(b.model.nodes, []string{name}) {
		for _, read := range n.reads() {
			if b.fed[read] && !slices.Contains(sources, strconv.Quote(read)) {
				sources = append(sources, strconv.Quote(read))
			}
		}
	}
	if len(sources) == 0 || len(sources) > mostNamed {
		return strconv.Quote(name)
	}
	return fmt.Sprintf("%q, from %s,", name, strings.Join(sources, " and "))
}
