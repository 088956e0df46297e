package onnx

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
)

// encodeModel returns a model of g, with the opsets of the one that is being built.
func (b *builder) encodeModel(g *body) []byte {
	const irVersion = int64(onnxpb.Version_IR_VERSION_2024_3_25)
	return bail.Must(proto.Marshal(&onnxpb.ModelProto{IrVersion: new(irVersion), Graph: b.encodeGraph(g), OpsetImport: onnxpb.Opsets(b.model.opsets)}))
}

func (b *builder) encodeGraph(g *body) *onnxpb.GraphProto {
	p := &onnxpb.GraphProto{Name: &g.name, Node: lists.Map(g.nodes, b.encodeNode), Input: lists.Map(g.inputs, valueInfo.encode), Output: lists.Map(g.outputs, valueInfo.encode)}
	for _, name := range slices.Sorted(maps.Keys(g.initializers)) {
		p.Initializer = append(p.Initializer, b.encodeTensor(name, g.initializers[name]))
	}
	return p
}

func (b *builder) encodeNode(n *node) *onnxpb.NodeProto {
	attributes := lists.Map(n.attributes, func(a attribute) *onnxpb.AttributeProto {
		switch {
		case a.tensor != nil:
			return onnxpb.TensorAttribute(a.name, b.encodeTensor(a.tensor.name, a.tensor))
		case a.graph != nil && n.hasBodies():
			return &onnxpb.AttributeProto{Name: &a.name, Type: onnxpb.AttributeProto_GRAPH.Enum(), G: b.encodeGraph(a.graph)}
		}
		return a.encode()
	})
	return &onnxpb.NodeProto{Name: &n.name, Domain: &n.domain, OpType: &n.opType, Input: n.inputs, Output: n.outputs, Attribute: attributes}
}

// encode returns a as the file has it, under the name that a function's body gave it.
func (a attribute) encode() *onnxpb.AttributeProto {
	if a.source.GetName() == a.name {
		return a.source
	}
	renamed := proto.CloneOf(a.source)
	renamed.Name = &a.name
	return renamed
}

func integerAttribute(name string, v int) attribute {
	return attribute{name: name, ints: []int{v}, source: &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_INT.Enum(), I: new(int64(v))}}
}

func (b *builder) encodeTensor(name string, t *tensor) *onnxpb.TensorProto {
	return onnxpb.Tensor(name, onnxpb.TensorProto_DataType(t.dataType), t.shape, b.contents(t))
}

func (v valueInfo) encode() *onnxpb.ValueInfoProto {
	return onnxpb.ValueInfo(v.name, onnxpb.TensorProto_DataType(v.dataType), v.shape)
}
