package export

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/bail"
)

// message is an encoded protobuf message. Field numbers are those of onnx.proto.
type message []byte

func (m message) int(number protowire.Number, v int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

func (m message) float(number protowire.Number, v float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, number, protowire.Fixed32Type), math.Float32bits(v))
}

// header starts a field whose bytes will follow.
func (m message) header(number protowire.Number, length int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.BytesType), uint64(length))
}

func (m message) bytes(number protowire.Number, v []byte) message {
	return append(m.header(number, int64(len(v))), v...)
}

func (m message) strings(number protowire.Number, each ...string) message {
	for _, v := range each {
		m = append(m.header(number, int64(len(v))), v...)
	}
	return m
}

// entry appends a StringStringEntryProto.
func (m message) entry(number protowire.Number, key, value string) message {
	return m.bytes(number, message{}.strings(1, key).strings(2, value))
}

// eachField visits m's fields. It gives the whole of each, and the contents of one that has a length.
func (m message) eachField(visit func(number protowire.Number, whole, contents message)) {
	for len(m) > 0 {
		number, kind, length := protowire.ConsumeField(m)
		bail.If(protowire.ParseError(min(length, 0)))
		_, _, tag := protowire.ConsumeTag(m)
		var contents []byte
		if kind == protowire.BytesType {
			contents, _ = protowire.ConsumeBytes(m[tag:])
		}
		visit(number, m[:length], contents)
		m = m[length:]
	}
}

// elementType is TensorProto.DataType.
type elementType int

const (
	float32Type elementType = 1
	uint8Type   elementType = 2
	int8Type    elementType = 3
	int32Type   elementType = 6
	int64Type   elementType = 7
	boolType    elementType = 9
	float16Type elementType = 10
	float64Type elementType = 11
)

var elementTypes = map[formats.DType]elementType{
	formats.Float32: float32Type, formats.Float16: float16Type, formats.Int8: int8Type, formats.Uint8: uint8Type,
	formats.Int32: int32Type, formats.Int64: int64Type, formats.Bool: boolType,
}

func elementTypeOf(d formats.DType) elementType {
	t, known := elementTypes[d]
	if !known {
		bail.Errorf("%v cannot be exported", d)
	}
	return t
}

// An attribute is an encoded AttributeProto. Its field 20 says which other holds the value.
type attribute = message

func named(name string, kind int64) attribute { return message{}.strings(1, name).int(20, kind) }

func floatAttr(name string, v float32) attribute { return named(name, 1).float(2, v) }
func intAttr(name string, v int) attribute       { return named(name, 2).int(3, int64(v)) }
func stringAttr(name, v string) attribute        { return named(name, 3).strings(4, v) }
func stringsAttr(name string, each ...string) attribute {
	return named(name, 8).strings(9, each...)
}

func flagAttr(name string, set bool) attribute {
	if set {
		return intAttr(name, 1)
	}
	return intAttr(name, 0)
}

func floatsAttr(name string, each ...float32) attribute {
	a := named(name, 6)
	for _, v := range each {
		a = a.float(7, v)
	}
	return a
}

func intsAttr[T int | int64](name string, each ...T) attribute {
	a := named(name, 7)
	for _, v := range each {
		a = a.int(8, int64(v))
	}
	return a
}
