package export

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
)

type elementType = onnxpb.TensorProto_DataType

const (
	float32Type = onnxpb.TensorProto_FLOAT
	uint8Type   = onnxpb.TensorProto_UINT8
	int8Type    = onnxpb.TensorProto_INT8
	int32Type   = onnxpb.TensorProto_INT32
	int64Type   = onnxpb.TensorProto_INT64
	uint64Type  = onnxpb.TensorProto_UINT64
	boolType    = onnxpb.TensorProto_BOOL
	float16Type = onnxpb.TensorProto_FLOAT16
	float64Type = onnxpb.TensorProto_DOUBLE
)

func elementTypeOf(d formats.DType) elementType {
	if d == formats.BFloat16 {
		bail.Errorf("%v cannot be exported", d)
	}
	return onnxpb.TypeOf(d)
}

// dtypeOf is the inverse of elementTypeOf.
func dtypeOf(t elementType) formats.DType {
	return formats.DType(slices.IndexFunc(formats.DTypes(), func(d formats.DType) bool { return onnxpb.TypeOf(d) == t }))
}

type attribute = *onnxpb.AttributeProto

func floatAttr(name string, v float32) attribute {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_FLOAT.Enum(), F: &v}
}

func intAttr[T int | int64](name string, v T) attribute {
	wantFixed(int(v))
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_INT.Enum(), I: new(int64(v))}
}

func stringAttr(name, v string) attribute {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_STRING.Enum(), S: []byte(v)}
}

func stringsAttr(name string, each ...string) attribute {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_STRINGS.Enum(), Strings: lists.Map(each, func(v string) []byte { return []byte(v) })}
}

func flagAttr(name string, set bool) attribute {
	if set {
		return intAttr(name, 1)
	}
	return intAttr(name, 0)
}

func floatsAttr(name string, each ...float32) attribute {
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_FLOATS.Enum(), Floats: each}
}

func intsAttr[T int | int64](name string, each ...T) attribute {
	wantFixed(lists.Map(each, func(v T) int { return int(v) })...)
	return &onnxpb.AttributeProto{Name: &name, Type: onnxpb.AttributeProto_INTS.Enum(), Ints: lists.Map(each, func(v T) int64 { return int64(v) })}
}
