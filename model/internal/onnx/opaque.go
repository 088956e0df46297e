package onnx

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/ports"
	"github.com/layoutopt/layoutopt/opr"
)

// opaque translates an operator that we lack as one that can be planned, but not run.
func opaque(c *call) *value {
	op := opr.Opaque{Domain: c.domain, Type: c.opType, Opset: c.model.opsets[c.domain]}
	for _, a := range c.attributes {
		op.Attributes = append(op.Attributes, a.whole())
	}
	var inputs []*value
	for i, name := range c.reads()[:len(c.inputs)+len(c.capturedAs)] {
		operand := opr.OpaqueTensor{Absent: name == ""}
		if !operand.Absent {
			v := c.bare(c.tensor(c.lookup(name)))
			operand.DType, operand.Shape, operand.ElementType = v.DType, v.Shape, int(c.types[name])
			inputs = append(inputs, v)
		}
		if i >= len(c.inputs) {
			operand.Captured = c.capturedAs[i-len(c.inputs)]
		}
		op.Operands = append(op.Operands, operand)
	}
	for _, name := range c.outputs {
		op.Results = append(op.Results, c.declaredResult(name))
	}
	results := c.applyAll(op, inputs...)
	for i, name := range c.outputs {
		if name == "" {
			results = slices.Insert(results, i, nil)
		}
	}
	c.moreResults, c.resultType = results[1:], c.model.declared[c.stem].dataType
	return results[0]
}

// declaredResult returns the type that the file gives a tensor. An open dimension takes the
// extent of an input's dimension of the same name.
func (b *builder) declaredResult(name string) opr.OpaqueTensor {
	if name == "" {
		return opr.OpaqueTensor{Absent: true}
	}
	info := b.model.declared[name]
	if info.dataType == 0 || info.shape == nil {
		bail.Unsupportedf("it is not supported, and cannot be kept because the file declares no type and shape for its output %q: add them to value_info", name)
	}
	shape := slices.Clone(info.shape)
	for axis, extent := range shape {
		if extent != ports.Open {
			continue
		}
		var known bool
		shape[axis], known = b.symbols[info.symbols[axis]]
		if !known {
			bail.Unsupportedf("it is not supported, and cannot be kept because the file leaves axis %d of its output %q open", axis, name)
		}
	}
	return opr.OpaqueTensor{DType: info.dataType.element().DType, Shape: shape, ElementType: int(info.dataType.ifSubstituted())}
}

// bindSymbols notes the extents that an input gives to named dimensions.
func (b *builder) bindSymbols(in valueInfo, shape formats.Shape) {
	for axis, symbol := range in.symbols {
		if _, ok := b.symbols[symbol]; !ok && symbol != "" {
			b.symbols[symbol] = shape[axis]
		}
	}
}

func (a attribute) whole() opr.OpaqueAttribute {
	kept := opr.OpaqueAttribute{Name: a.name, Type: strings.ToLower(a.source.GetType().String()), Ints: integersOf(a.source), Floats: a.floats}
	switch kept.Type {
	case "float", "floats", "int", "ints":
	case "strings":
		kept.Strings = a.texts
	case "string":
		kept.Strings = []string{a.text}
	default:
		return opr.OpaqueAttribute{Name: a.name, Type: "proto", Proto: string(bail.Must(proto.Marshal(a.encode())))}
	}
	return kept
}
