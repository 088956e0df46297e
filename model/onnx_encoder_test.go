package model

import (
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// message is an encoded protobuf message. The functions here build ONNX files of them.
type message []byte

func (m message) int(number protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(slices.Clip(m), number, protowire.VarintType), uint64(v))
}

func (m message) float(number protowire.Number, v float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(slices.Clip(m), number, protowire.Fixed32Type), math.Float32bits(v))
}

func (m message) bytes(number protowire.Number, each ...[]byte) message {
	m = slices.Clip(m)
	for _, v := range each {
		m = protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
	}
	return m
}

func (m message) string(number protowire.Number, v string) message { return m.bytes(number, []byte(v)) }

// emptyTensor is a TensorProto that has yet to get its elements.
func emptyTensor(name string, dataType int, shape ...int) message {
	m := message{}.string(8, name).int(2, dataType)
	for _, extent := range shape {
		m = m.int(1, extent)
	}
	return m
}

func rawTensor(name string, t *graph.Tensor) message {
	return emptyTensor(name, int(onnxpb.TypeOf(t.DType)), t.Shape...).bytes(9, stored.LittleEndian(t))
}

// valueInfo gives a negative extent a name instead.
func valueInfo(name string, d formats.DType, shape ...int) message {
	var dimensions message
	for _, extent := range shape {
		dimension := message{}.int(1, extent)
		if extent < 0 {
			dimension = message{}.string(2, "open")
		}
		dimensions = dimensions.bytes(1, dimension)
	}
	return message{}.string(1, name).bytes(2, message{}.bytes(1, message{}.int(1, int(onnxpb.TypeOf(d))).bytes(2, dimensions)))
}

func intsAttr(name string, values ...int) message {
	m := message{}.string(1, name)
	for _, v := range values {
		m = m.int(8, v)
	}
	return m
}

func intAttr(name string, v int) message { return message{}.string(1, name).int(3, v) }

func floatAttr(name string, v float32) message { return message{}.string(1, name).float(2, v) }

func stringAttr(name, v string) message { return message{}.string(1, name).string(4, v) }

func tensorAttr(name string, t *graph.Tensor) message {
	return message{}.string(1, name).bytes(5, rawTensor("", t))
}

// node takes a line such as "y = Conv x w". An underscore is an input that is left out.
func node(line string, attributes ...[]byte) message {
	outputs, call, _ := strings.Cut(line, " = ")
	words := strings.Fields(call)
	m := message{}.string(4, words[0])
	if dot := strings.LastIndex(words[0], "."); dot >= 0 {
		m = message{}.string(7, words[0][:dot]).string(4, words[0][dot+1:])
	}
	for _, name := range words[1:] {
		m = m.string(1, strings.TrimPrefix(name, "_"))
	}
	for name := range strings.FieldsSeq(outputs) {
		m = m.string(2, name)
	}
	return m.bytes(5, attributes...)
}

func onnxFile(opset int, graph message) []byte {
	return message{}.int(1, 8).bytes(7, graph).bytes(8, message{}.int(2, opset))
}

type tensors = map[string]*graph.Tensor

// onnxGraph holds the nodes, the initializers, an input x of that type and an output y of that element type.
func onnxGraph(x graph.Type, y formats.DType, initializers tensors, nodes ...[]byte) message {
	m := message{}.bytes(1, nodes...).bytes(11, valueInfo("x", x.DType, x.Shape...)).bytes(12, valueInfo("y", y))
	for _, name := range slices.Sorted(maps.Keys(initializers)) {
		m = m.bytes(5, rawTensor(name, initializers[name]))
	}
	return m
}

func int64s(values ...int64) *graph.Tensor { return graph.TensorOf(values, len(values)) }

func vector(values ...float32) *graph.Tensor { return graph.TensorOf(values, len(values)) }

func scalar[T graph.Element](v T) *graph.Tensor { return graph.TensorOf([]T{v}) }
