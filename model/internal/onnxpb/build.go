package onnxpb

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/lists"
)

// Tensor returns a tensor whose elements are data, little-endian.
func Tensor(name string, elements TensorProto_DataType, shape []int, data []byte) *TensorProto {
	dims := lists.Map(shape, func(extent int) int64 { return int64(extent) })
	return &TensorProto{Name: &name, DataType: new(int32(elements)), Dims: dims, RawData: data}
}

// TensorAttribute returns an attribute that holds t.
func TensorAttribute(name string, t *TensorProto) *AttributeProto {
	return &AttributeProto{Name: &name, Type: AttributeProto_TENSOR.Enum(), T: t}
}

// ValueInfo declares a tensor's type. A negative extent is open, and a nil shape leaves the rank open too.
func ValueInfo(name string, elements TensorProto_DataType, shape []int) *ValueInfoProto {
	t := &TypeProto_Tensor{ElemType: new(int32(elements))}
	if shape != nil {
		t.Shape = &TensorShapeProto{}
	}
	for _, extent := range shape {
		dimension := &TensorShapeProto_Dimension{}
		if extent >= 0 {
			dimension.Value = &TensorShapeProto_Dimension_DimValue{DimValue: int64(extent)}
		}
		t.Shape.Dim = append(t.Shape.Dim, dimension)
	}
	return &ValueInfoProto{Name: &name, Type: &TypeProto{Value: &TypeProto_TensorType{TensorType: t}}}
}

// Opsets lists each domain's version, in order.
func Opsets(versions map[string]int) (opsets []*OperatorSetIdProto) {
	for _, domain := range slices.Sorted(maps.Keys(versions)) {
		opsets = append(opsets, &OperatorSetIdProto{Domain: &domain, Version: new(int64(versions[domain]))})
	}
	return opsets
}

// Entries lists a map's entries, in order.
func Entries(values map[string]string) (entries []*StringStringEntryProto) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		entries = append(entries, &StringStringEntryProto{Key: &key, Value: new(values[key])})
	}
	return entries
}

// TypeOf returns the element type of the same name as d, which for two floats is that of C.
func TypeOf(d formats.DType) TensorProto_DataType {
	name := cmp.Or(map[formats.DType]string{formats.Float32: "float", formats.Float64: "double"}[d], d.String())
	return TensorProto_DataType(TensorProto_DataType_value[strings.ToUpper(name)])
}
