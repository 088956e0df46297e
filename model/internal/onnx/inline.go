package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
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

func (m *Model) decodeFunction(message field, open stored.Opener) (functionKey, *function) {
	fn, callee := &function{}, &node{}
	for f := range message.fields() {
		switch f.number {
		case 1:
			callee.opType = f.string()
		case 4:
			fn.inputs = append(fn.inputs, f.string())
		case 5:
			fn.outputs = append(fn.outputs, f.string())
		case 7:
			fn.nodes = append(fn.nodes, m.decodeNode(f, open, 0))
		case 9:
			if domain, version := decodeOpset(f); m.opsets[domain] == 0 {
				m.opsets[domain] = version
			}
		case 10:
			callee.domain = f.string()
		case 11:
			fn.defaults = append(fn.defaults, m.decodeAttribute(f, open, 0, true))
		case 13:
			callee.overload = f.string()
		}
	}
	callee.qualify()
	return functionKey{callee.op, callee.overload}, fn
}

// inliner replaces each call of a model-local function by its body. It also gives the tensors in
// the branches of an If names that are unique in the model, and moves their initializers to the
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
	if _, defined := s.names[name]; defined || name == "" {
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
	if s.depth > maxNesting {
		bail.Errorf("functions and subgraphs are nested over the limit of %d deep: a function may call itself", maxNesting)
	}
	for _, original := range nodes {
		if in.count++; in.count > 2*graph.MaxNodes {
			bail.If(errTooManyNodes)
		}
		n := in.instance(original, s)
		if fn := in.functions[functionKey{n.op, n.overload}]; fn != nil {
			flat = append(flat, in.call(n, fn, s.depth+1)...)
		} else {
			flat = append(flat, n)
		}
	}
	return flat
}

func (in *inliner) instance(original *node, s *scope) *node {
	n := *original
	resolve := func(names []string) []string {
		names = slices.Clone(names)
		for i, name := range names {
			names[i] = s.resolve(name)
		}
		return names
	}
	if n.name != "" {
		n.name = s.prefix + n.name
	}
	n.inputs, n.outputs, n.attributes = resolve(n.inputs), resolve(n.outputs), nil
	var captured []string
	for _, a := range original.attributes {
		if a.reference != "" {
			var given bool
			if a, given = s.argument(a); !given {
				continue
			}
		}
		if a.graph != nil && n.op == "If" {
			a.graph = in.branch(a.graph, s)
		}
		if a.graph != nil {
			captured = append(captured, a.graph.free()...)
		}
		n.attributes = append(n.attributes, a)
	}
	slices.Sort(captured)
	n.capturedAs = slices.Compact(captured)
	if n.captured = n.capturedAs; n.op != "If" { // other subgraphs are kept as they were written
		n.captured = resolve(n.capturedAs)
	}
	return &n
}

// argument returns the attribute that a reference stands for, under the reference's name.
func (s *scope) argument(reference attribute) (attribute, bool) {
	i := slices.IndexFunc(s.arguments, func(a attribute) bool { return a.name == reference.reference })
	if i < 0 {
		return attribute{}, false
	}
	a := s.arguments[i]
	// Of two names in a message, the last counts.
	a.name, a.encoded = reference.name, a.encoded+string(protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), reference.name))
	return a, true
}

func (in *inliner) branch(g *body, outer *scope) *body {
	s := &scope{prefix: outer.prefix, names: map[string]string{}, outer: outer, arguments: outer.arguments, depth: outer.depth + 1}
	for _, name := range slices.Sorted(maps.Keys(g.initializers)) {
		in.define(s, name)
		in.initializers[s.names[name]] = g.initializers[name]
	}
	in.defineOutputs(s, g.nodes)
	branch := &body{name: g.name, nodes: in.inline(g.nodes, s), outputs: slices.Clone(g.outputs)}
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
		bail.If(n.blame(fmt.Errorf("its function has only %d inputs and %d outputs", len(fn.inputs), len(fn.outputs))))
	}
	s := &scope{prefix: cmp.Or(n.label(), n.opType) + "/", names: map[string]string{}, arguments: slices.Concat(n.attributes, fn.defaults), depth: depth}
	for i, name := range fn.inputs {
		if s.names[name] = ""; i < len(n.inputs) {
			s.names[name] = n.inputs[i]
		}
	}
	var copies []*node
	for i, name := range n.outputs {
		if source, named := s.names[fn.outputs[i]]; name != "" && named { // an input, or an earlier output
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
