package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// function is a FunctionProto.
type function struct {
	inputs, outputs []string
	defaults        []attribute
	nodes           []*node
}

// functionKey is how a node names the function that it calls.
type functionKey struct{ op, overload string }

func (m *Model) decodeFunction(p *onnxpb.FunctionProto, open stored.Opener) *function {
	for _, opset := range p.OpsetImport { // a graph of calls may leave these to its functions
		domain := domainOf(opset.GetDomain())
		m.opsets[domain] = cmp.Or(m.opsets[domain], clamped(opset.GetVersion()))
	}
	defaults := lists.Map(p.AttributeProto, func(a *onnxpb.AttributeProto) attribute { return m.decodeAttribute(a, open) })
	return &function{inputs: p.Input, outputs: p.Output, defaults: defaults, nodes: m.decodeNodes(p.Node, open)}
}

// inliner replaces each call of a model-local function by its body. It also gives the tensors in
// the bodies of control flow names that are unique in the model, and moves their initializers to the
// model, so that a branch's nodes can take the If's place as they are.
type inliner struct {
	*Model
	functions map[functionKey]*function
	count     int
}

// scope says what the names and the attribute references in a function or a branch stand for.
type scope struct {
	// prefix starts the names of the tensors and nodes that a function defines.
	prefix    string
	names     map[string]string
	outer     *scope
	arguments []attribute
	depth     int
}

func (s *scope) resolve(name string) string {
	for ; s != nil && name != ""; s = s.outer {
		if resolved, ok := s.names[name]; ok {
			return resolved
		}
	}
	return name
}

// define gives a name that s defines one that no other tensor has, unless it has one already.
func (in *inliner) define(s *scope, name string) {
	if _, ok := s.names[name]; ok || name == "" {
		return
	}
	fresh := s.prefix + name
	for in.taken[fresh] {
		in.count++
		fresh = fmt.Sprintf("%s%s~%d", s.prefix, name, in.count)
	}
	in.taken[fresh], s.names[name] = true, fresh
}

// inline returns nodes with the names that s gives them, and with no calls.
func (in *inliner) inline(nodes []*node, s *scope) (flat []*node) {
	if s.depth > onnxpb.MaxNesting {
		bail.Errorf("functions and subgraphs are nested over the limit of %d deep: a function may call itself", onnxpb.MaxNesting)
	}
	for _, original := range nodes {
		in.count++
		if in.count > 2*graph.MaxNodes {
			bail.If(onnxpb.ErrTooManyNodes)
		}
		n := in.instance(original, s)
		if fn, ok := in.functions[functionKey{n.op, n.overload}]; ok {
			flat = append(flat, in.call(n, fn, s.depth+1)...)
		} else {
			flat = append(flat, n)
		}
	}
	return flat
}

func (in *inliner) instance(original *node, s *scope) *node {
	n := *original
	resolve := func(names []string) []string { return lists.Map(names, s.resolve) }
	if n.name != "" {
		n.name = s.prefix + n.name
	}
	n.inputs, n.outputs, n.attributes = resolve(n.inputs), resolve(n.outputs), nil
	var captured, moved []string
	for _, a := range original.attributes {
		if a.source.GetRefAttrName() != "" {
			var ok bool
			if a, ok = s.argument(a); !ok {
				continue
			}
		}
		if a.graph != nil {
			captured = append(captured, a.graph.free()...)
		}
		if a.graph != nil && n.hasBodies() { // other subgraphs are kept as they were written
			a.graph = in.branch(a.graph, s)
			moved = append(moved, a.graph.free()...)
		}
		n.attributes = append(n.attributes, a)
	}
	slices.Sort(captured)
	n.capturedAs = slices.Compact(captured)
	n.captured = append(resolve(n.capturedAs), slices.DeleteFunc(moved, func(name string) bool { return in.initializers[name] == nil })...)
	return &n
}

// argument returns the attribute that a reference stands for, under the reference's name.
func (s *scope) argument(reference attribute) (attribute, bool) {
	i := slices.IndexFunc(s.arguments, func(a attribute) bool { return a.name == reference.source.GetRefAttrName() })
	if i < 0 {
		return attribute{}, false
	}
	a := s.arguments[i]
	a.name = reference.name
	return a, true
}

func (in *inliner) branch(g *body, outer *scope) *body {
	s := &scope{prefix: outer.prefix, names: map[string]string{}, outer: outer, arguments: outer.arguments, depth: outer.depth + 1}
	for _, name := range slices.Sorted(maps.Keys(g.initializers)) {
		in.define(s, name)
		in.initializers[s.names[name]] = g.initializers[name]
	}
	inputs := slices.Clone(g.inputs)
	for i, input := range inputs {
		in.define(s, input.name)
		inputs[i].name = s.resolve(input.name)
	}
	in.defineOutputs(s, g.nodes)
	branch := &body{name: g.name, inputs: inputs, nodes: in.inline(g.nodes, s), outputs: slices.Clone(g.outputs)}
	for i, out := range g.outputs {
		branch.outputs[i].name = s.resolve(out.name)
	}
	return branch
}

func (in *inliner) defineOutputs(s *scope, nodes []*node) {
	for _, n := range nodes {
		for _, name := range n.outputs {
			in.define(s, name)
		}
	}
}

func (in *inliner) call(n *node, fn *function, depth int) []*node {
	if len(n.inputs) > len(fn.inputs) || len(n.outputs) > len(fn.outputs) {
		bail.If(n.named(fmt.Errorf("its function has only %d inputs and %d outputs", len(fn.inputs), len(fn.outputs))))
	}
	s := &scope{prefix: cmp.Or(n.label(), n.opType) + "/", names: map[string]string{}, arguments: slices.Concat(n.attributes, fn.defaults), depth: depth}
	for i, name := range fn.inputs {
		s.names[name] = ""
		if i < len(n.inputs) {
			s.names[name] = n.inputs[i]
		}
	}
	var copies []*node
	for i, name := range n.outputs {
		if source, ok := s.names[fn.outputs[i]]; name != "" && ok { // an input, or an earlier output
			copies = append(copies, identityNode(source, name))
		} else if name != "" {
			s.names[fn.outputs[i]] = name
		}
	}
	in.defineOutputs(s, fn.nodes)
	return append(in.inline(fn.nodes, s), copies...)
}

func identityNode(from, to string) *node {
	return &node{op: "Identity", opType: "Identity", inputs: []string{from}, outputs: []string{to}}
}

// walk visits nodes, and after each the nodes of its subgraphs.
func walk(nodes []*node, visit func(*node)) {
	for _, n := range nodes {
		visit(n)
		for _, a := range n.attributes {
			if a.graph != nil {
				walk(a.graph.nodes, visit)
			}
		}
	}
}
