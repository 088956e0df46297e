package export

// Two operators hold ONNX as it was read: an opaque node, and the tail behind a shape that depends on values.

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/onnx"
	"github.com/layoutopt/layoutopt/opr"
)

// keptOpsets returns the version of each domain that g's kept operators were written for.
func keptOpsets(g *graph.Graph) map[string]int {
	opsets := map[string]int{}
	for _, n := range g.Nodes {
		note := func(domain string, version int) {
			if known := opsets[domain]; known != 0 && known != version {
				bail.If(n.Errorf("it needs version %d of the domain %q, and another node %d", version, domain, known))
			}
			opsets[domain] = version
		}
		switch op := n.Op.(type) {
		case opr.Opaque:
			note(op.Domain, max(op.Opset, 1))
		case onnx.Tail:
			message(op.ONNX.Data).eachField(func(number protowire.Number, _, contents message) {
				if number == 8 {
					note(decodeOpset(contents))
				}
			})
		}
	}
	return opsets
}

func decodeOpset(m message) (domain string, version int) {
	m.eachField(func(number protowire.Number, whole, contents message) {
		switch number {
		case 1:
			domain = string(contents)
		case 2:
			v, _ := protowire.ConsumeVarint(whole[1:])
			version = int(v)
		}
	})
	return domain, version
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
	n.encode = func(n *node) []message {
		n.attributes = nil
		for _, a := range op.Attributes {
			n.attributes = append(n.attributes, renamed(wholeAttribute(a), attributeProto, func(name string) string {
				if captured[name] != nil {
					return captured[name].name
				}
				return c.inner(n, name)
			}))
		}
		return []message{n.plain()}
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

// inner returns the name for a tensor within a kept node, which no tensor outside it has.
func (s *scope) inner(n *node, name string) string {
	key := innerName{n, name}
	if s.innerNames[key] == "" {
		s.innerNames[key] = s.names.fresh(name)
	}
	return s.innerNames[key]
}

type innerName struct {
	*node
	name string
}

func wholeAttribute(a opr.OpaqueAttribute) attribute {
	if a.Type == "proto" {
		return attribute(a.Proto)
	}
	switch count := len(a.Ints) + len(a.Floats) + len(a.Strings); {
	case a.Type == "ints":
		return intsAttr(a.Name, a.Ints...)
	case a.Type == "floats":
		return floatsAttr(a.Name, a.Floats...)
	case a.Type == "strings":
		return stringsAttr(a.Name, a.Strings...)
	case a.Type == "int" && len(a.Ints) == 1:
		return named(a.Name, 2).int(3, a.Ints[0])
	case a.Type == "float" && len(a.Floats) == 1:
		return floatAttr(a.Name, a.Floats[0])
	case a.Type == "string" && len(a.Strings) == 1:
		return stringAttr(a.Name, a.Strings[0])
	default:
		bail.Errorf("its attribute %q of type %q has %d values", a.Name, a.Type, count)
		return nil
	}
}

// tail puts the nodes of the tail's graph in its place, with Constant nodes for its initializers.
func (c *call) tail(op onnx.Tail) (results []*tensor) {
	var body message
	message(op.ONNX.Data).eachField(func(number protowire.Number, _, contents message) {
		if number == 7 {
			body = contents
		}
	})
	n := &node{in: c.in}
	var inputs, outputs []string
	body.eachField(func(number protowire.Number, _, contents message) {
		switch number {
		case 11:
			inputs = append(inputs, string(contents.field(1)))
		case 12:
			y := physical(c.outs[len(outputs)])
			if declared := contents.field(2).field(1); len(declared) > 1 && declared[0] == 1<<3 { // the element type comes first
				y.dtype = elementType(declared[1])
			}
			y.stem = c.stem
			outputs, n.out = append(outputs, string(contents.field(1))), append(n.out, y)
		}
	})
	n.encode = func(n *node) (nodes []message) {
		rename := func(name string) string {
			if at := slices.Index(inputs, name); at >= 0 {
				return n.in[at].name
			}
			if at := slices.Index(outputs, name); at >= 0 {
				return n.out[at].name
			}
			return c.inner(n, name)
		}
		var constants []message
		body.eachField(func(number protowire.Number, _, contents message) {
			switch number {
			case 1:
				nodes = append(nodes, renamed(contents, nodeProto, rename))
			case 5:
				constants = append(constants, message{}.strings(2, rename(string(contents.field(8)))).strings(4, "Constant").bytes(5, named("value", 4).bytes(5, contents)))
			}
		})
		return append(constants, nodes...)
	}
	c.nodes = append(c.nodes, n)
	return n.out
}

// field returns the contents of the last field of that number.
func (m message) field(wanted protowire.Number) (last message) {
	m.eachField(func(number protowire.Number, _, contents message) {
		if number == wanted {
			last = contents
		}
	})
	return last
}

// A protoKind is a kind of message that names tensors, or holds others that do.
type protoKind int

const (
	tensorName protoKind = iota + 1
	nodeName
	nodeProto
	attributeProto
	graphProto
	valueInfoProto
	tensorProto
)

var nameFields = map[protoKind]map[protowire.Number]protoKind{
	nodeProto:      {1: tensorName, 2: tensorName, 3: nodeName, 5: attributeProto},
	attributeProto: {6: graphProto, 11: graphProto},
	graphProto:     {1: nodeProto, 5: tensorProto, 11: valueInfoProto, 12: valueInfoProto, 13: valueInfoProto},
	valueInfoProto: {1: tensorName},
	tensorProto:    {8: tensorName},
}

// renamed returns a message with other names for its tensors, in subgraphs too. Nodes lose theirs, which might clash.
func renamed(m message, kind protoKind, rename func(string) string) (out message) {
	m.eachField(func(number protowire.Number, whole, contents message) {
		switch inner := nameFields[kind][number]; {
		case inner == nodeName:
		case inner == 0 || len(contents) == 0:
			out = append(out, whole...)
		case inner == tensorName:
			out = out.strings(number, rename(string(contents)))
		default:
			out = out.bytes(number, renamed(contents, inner, rename))
		}
	})
	return out
}
