package onnx

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protobuf message.
type message []byte

func (m message) int(number protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

func (m message) bytes(number protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
}

func (m message) strings(number protowire.Number, each ...string) message {
	for _, v := range each {
		m = protowire.AppendString(protowire.AppendTag(m, number, protowire.BytesType), v)
	}
	return m
}

// encodeModel returns a ModelProto of g, with the opsets of the model that is being built.
func (b *builder) encodeModel(g *body) message {
	const irVersion = 10
	m := message{}.int(1, irVersion).bytes(7, b.encodeGraph(g))
	for _, domain := range slices.Sorted(maps.Keys(b.model.opsets)) {
		m = m.bytes(8, message{}.strings(1, domain).int(2, b.model.opsets[domain]))
	}
	return m
}

func (b *builder) encodeGraph(g *body) (m message) {
	for _, n := range g.nodes {
		m = m.bytes(1, b.encodeNode(n))
	}
	m = m.strings(2, g.name)
	for _, name := range slices.Sorted(maps.Keys(g.initializers)) {
		m = m.bytes(5, b.encodeTensor(name, g.initializers[name]))
	}
	for _, in := range g.inputs {
		m = m.bytes(11, in.encode())
	}
	for _, out := range g.outputs {
		m = m.bytes(12, out.encode())
	}
	return m
}

func (b *builder) encodeNode(n *node) message {
	const tensorType, graphType = 4, 5
	m := message{}.strings(1, n.inputs...).strings(2, n.outputs...).strings(3, n.name).strings(4, n.opType).strings(7, n.domain)
	for _, a := range n.attributes {
		switch named := (message{}).strings(1, a.name); {
		case a.tensor != nil:
			m = m.bytes(5, named.bytes(5, b.encodeTensor(a.tensor.name, a.tensor)).int(20, tensorType))
		case a.graph != nil && n.op == "If":
			m = m.bytes(5, named.bytes(6, b.encodeGraph(a.graph)).int(20, graphType))
		default:
			m = m.strings(5, a.encoded)
		}
	}
	return m
}

func (b *builder) encodeTensor(name string, t *tensor) (m message) {
	for _, extent := range t.shape {
		m = m.int(1, extent)
	}
	return m.int(2, int(t.dataType)).strings(8, name).bytes(9, b.contents(t))
}

func (v valueInfo) encode() message {
	tensorType := message{}.int(1, int(v.dataType))
	if v.shape != nil {
		var shape message
		for _, extent := range v.shape {
			dimension := message{}
			if extent >= 0 {
				dimension = dimension.int(1, extent)
			}
			shape = shape.bytes(1, dimension)
		}
		tensorType = tensorType.bytes(2, shape)
	}
	return message{}.strings(1, v.name).bytes(2, message{}.bytes(1, tensorType))
}
