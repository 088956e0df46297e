package export

// Two operators hold ONNX as it was read: an opaque node, and the tail behind a shape that depends on values.

import (
	"cmp"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

// keptOpsets returns the version of each domain that g's kept operators were written for.
func keptOpsets(g *graph.Graph) map[string]int {
	opsets := map[string]int{}
	for _, n := range g.AllNodes() {
		note := func(domain string, version int) {
			known := opsets[domain]
			if known != 0 && known != version {
				bail.If(n.Errorf("it needs version %d of the domain %q, and another node %d", version, domain, known))
			}
			opsets[domain] = version
		}
		switch op := n.Op.(type) {
		case opr.Opaque:
			note(op.Domain, max(op.Opset, 1))
		case onnx.Tail:
			err := bail.Try(func() {
				for _, opset := range modelOf(op).OpsetImport {
					note(opset.GetDomain(), int(opset.GetVersion()))
				}
			})
			if err != nil {
				bail.If(n.Errorf("%w", err))
			}
		}
	}
	return opsets
}

// modelOf returns a copy of a tail's model, in an opset that can be written.
func modelOf(op onnx.Tail) *onnxpb.ModelProto {
	m := &onnxpb.ModelProto{}
	bail.If(onnxpb.Unmarshal(op.ONNX.Data, m))
	raise(m)
	return m
}

func (c *call) opaque(op opr.Opaque) (results []*tensor) {
	n, given := &node{op: op.Type, domain: op.Domain}, c.in
	captured := map[string]*tensor{}
	for _, operand := range op.Operands {
		var x *tensor
		if !operand.Absent {
			x, given = c.cast(given[0], cmp.Or(elementType(operand.ElementType), given[0].dtype)), given[1:]
		}
		if operand.Captured != "" {
			captured[operand.Captured] = x
		} else {
			n.in = append(n.in, x)
		}
	}
	n.encode = func(n *node) []*onnxpb.NodeProto {
		p := n.plain()
		for _, a := range op.Attributes {
			p.Attribute = append(p.Attribute, wholeAttribute(a))
		}
		c.inner(n, captured).subgraphs(p)
		return []*onnxpb.NodeProto{p}
	}
	c.nodes = append(c.nodes, n)
	for _, result := range op.Results {
		var y *tensor
		if !result.Absent {
			y = &tensor{dtype: cmp.Or(elementType(result.ElementType), elementTypeOf(result.DType)), shape: result.Shape, stem: c.stem}
			results = append(results, c.cast(y, elementTypeOf(result.DType)))
		}
		n.out = append(n.out, y)
	}
	return results
}

// inner gives the tensors within a kept node names that none outside it has, but for those that stand for outer ones.
func (s *scope) inner(n *node, outer map[string]*tensor) renamer {
	return func(name string) string {
		if outer[name] != nil {
			return outer[name].name
		}
		key := innerName{n, name}
		if s.innerNames[key] == "" {
			s.innerNames[key] = s.names.fresh(name)
		}
		return s.innerNames[key]
	}
}

type innerName struct {
	*node
	name string
}

func wholeAttribute(a opr.OpaqueAttribute) attribute {
	switch {
	case a.Type == "proto":
		p := &onnxpb.AttributeProto{}
		bail.If(onnxpb.Unmarshal([]byte(a.Proto), p))
		return p
	case a.Type == "ints":
		return intsAttr(a.Name, a.Ints...)
	case a.Type == "floats":
		return floatsAttr(a.Name, a.Floats...)
	case a.Type == "strings":
		return stringsAttr(a.Name, a.Strings...)
	case a.Type == "int" && len(a.Ints) == 1:
		return intAttr(a.Name, a.Ints[0])
	case a.Type == "float" && len(a.Floats) == 1:
		return floatAttr(a.Name, a.Floats[0])
	case a.Type == "string" && len(a.Strings) == 1:
		return stringAttr(a.Name, a.Strings[0])
	default:
		bail.Errorf("its attribute %q of type %q has %d values", a.Name, a.Type, len(a.Ints)+len(a.Floats)+len(a.Strings))
		return nil
	}
}

// tail puts the nodes of the tail's graph in its place, with Constant nodes for its initializers.
func (c *call) tail(op onnx.Tail) (results []*tensor) {
	body, n := modelOf(op).Graph, &node{in: c.in}
	ports, mixed := map[string]*tensor{}, hasOtherFloats(body)
	for i, info := range body.Output {
		y := physical(c.outs[i])
		y.dtype, y.stem = cmp.Or(elementType(info.Type.GetTensorType().GetElemType()), y.dtype), c.stem
		y.unranked = info.Type.GetTensorType().GetShape() == nil
		if mixed && y.dtype == float32Type { // a type that the source did not declare is the one that it is computed in
			cast := info.GetName() + "\x00float32"
			body.Node = append(body.Node, &onnxpb.NodeProto{OpType: new("Cast"), Input: []string{info.GetName()}, Output: []string{cast}, Attribute: []attribute{intAttr("to", int(float32Type))}})
			info.Name = &cast
		}
		ports[info.GetName()], n.out = y, append(n.out, y)
	}
	for i, info := range body.Input {
		ports[info.GetName()] = n.in[i]
	}
	n.encode = func(n *node) (nodes []*onnxpb.NodeProto) {
		c.inner(n, ports).graph(body)
		for _, t := range body.Initializer {
			nodes = append(nodes, &onnxpb.NodeProto{OpType: new("Constant"), Output: []string{t.GetName()}, Attribute: []attribute{onnxpb.TensorAttribute("value", t)}})
		}
		return append(nodes, body.Node...)
	}
	c.nodes = append(c.nodes, n)
	return n.out
}

// A renamer gives other names to the tensors of graphs. Nodes lose theirs, which might clash.
type renamer func(string) string

func (rename renamer) graph(g *onnxpb.GraphProto) {
	for _, n := range g.GetNode() {
		n.Name = nil
		for _, names := range [][]string{n.Input, n.Output} {
			for i, name := range names {
				if name != "" {
					names[i] = rename(name)
				}
			}
		}
		rename.subgraphs(n)
	}
	for _, t := range g.GetInitializer() {
		t.Name = new(rename(t.GetName()))
	}
	for _, info := range slices.Concat(g.GetInput(), g.GetOutput(), g.GetValueInfo()) {
		info.Name = new(rename(info.GetName()))
		if info.Type.GetTensorType() != nil && info.Type.GetTensorType().GetElemType() == 0 {
			info.Type = nil // a branch need not declare its outputs, but cannot declare them without a type
		}
	}
}

func (rename renamer) subgraphs(n *onnxpb.NodeProto) {
	for _, a := range n.Attribute {
		for _, g := range append(a.Graphs, a.G) {
			rename.graph(g)
		}
	}
}
