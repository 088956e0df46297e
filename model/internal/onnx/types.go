package onnx

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// dataType is TensorProto.DataType.
type dataType int

// The types that translators name.
const (
	typeFloat    = dataType(onnxpb.TensorProto_FLOAT)
	typeFloat16  = dataType(onnxpb.TensorProto_FLOAT16)
	typeBFloat16 = dataType(onnxpb.TensorProto_BFLOAT16)
	typeInt4     = dataType(onnxpb.TensorProto_INT4)
	typeUint4    = dataType(onnxpb.TensorProto_UINT4)
	typeUint8    = dataType(onnxpb.TensorProto_UINT8)
	typeInt64    = dataType(onnxpb.TensorProto_INT64)
	typeString   = dataType(onnxpb.TensorProto_STRING)
)

func (d dataType) String() string {
	name, known := onnxpb.TensorProto_DataType_name[int32(d)]
	switch {
	case d == 0:
		return "a type other than tensor"
	case !known:
		return fmt.Sprintf("element type %d", int(d))
	case d.isSupported() && d.ifSubstituted() == 0:
		return elements[d].DType.String()
	}
	return strings.ToLower(name)
}

// elements gives the type that each is computed in: its own, but for floats under 32 bits and integers under 8.
var elements = func() map[dataType]stored.Element {
	all := map[dataType]stored.Element{typeInt4: stored.Plain(formats.Int8), typeUint4: stored.Plain(formats.Uint8)}
	for _, d := range formats.DTypes() {
		all[dataTypeOf(d)] = stored.Plain(d)
	}
	all[typeFloat16], all[typeBFloat16] = stored.WideFloat16, stored.BFloat16
	return all
}()

func (d dataType) isSupported() bool {
	_, ok := elements[d]
	return ok
}

func (d dataType) isNibble() bool { return d == typeInt4 || d == typeUint4 }

// isPort reports whether an input can have the type.
func (d dataType) isPort() bool { return d.isSupported() && !d.isNibble() }

func (d dataType) element() stored.Element {
	if !d.isSupported() {
		bail.Unsupportedf("%v is not supported", d)
	}
	return elements[d]
}

// atPort returns the type that a caller gives or gets.
func (d dataType) atPort() formats.DType {
	if d == typeFloat16 {
		return formats.Float16
	}
	return elements[d].DType
}

func dataTypeOf(d formats.DType) dataType { return dataType(onnxpb.TypeOf(d)) }

// ifSubstituted returns d if it is computed in another type, and otherwise 0.
func (d dataType) ifSubstituted() dataType {
	if d == dataTypeOf(elements[d].DType) {
		return 0
	}
	return d
}

// integerRange returns the least and the greatest integer of a type.
func (d dataType) integerRange() (low, high float64) {
	switch d {
	case typeInt4:
		return -8, 7
	case typeUint4:
		return 0, 15
	}
	return d.element().DType.Range()
}

// typeOf returns the type that a tensor has in the file.
func (b *builder) typeOf(name string) dataType {
	v := b.lookup(name)
	return cmp.Or(b.types[name], dataTypeOf(v.DType))
}

// typeSources names the input whose type a result has, where that is not the first. Indices have none.
var typeSources = map[string]int{
	"Where": 1, "CastLike": 1, "DequantizeLinear": 1, "OneHot": 2, "EmbedLayerNormalization": 2, "SequenceLength": -1,
	"Shape": -1, "Size": -1, "ArgMax": -1, "ArgMin": -1, "NonZero": -1, "ConstantOfShape": -1, "Cast": -1, "QuantizeLinear": -1,
}

// substitutedType returns the type in the file of the call's result i, if that is computed in another.
func (c *call) substitutedType(i int, result *value) dataType {
	if c.resultTypes != nil {
		return c.resultTypes[i]
	}
	d, source := c.resultType, typeSources[c.opType]
	if d == 0 && source >= 0 && c.has(source) && (i == 0 || c.op != "TopK") {
		d = c.types[c.inputs[source]]
	}
	if d == 0 || elements[d].DType != result.DType {
		return 0
	}
	return d.ifSubstituted()
}

// cast converts x, and saturates.
func (b *builder) cast(x *value, d formats.DType) *value {
	switch {
	case x.DType == d:
		return x
	case d == formats.Float32 && b.asFloats[x] != nil:
		return b.asFloats[x]
	case x.DType.IsByte() && d == formats.Float32:
		return b.apply(opr.TypeCvt{Output: graph.Encoding{DType: d}}, x) // the same numbers, and fuses like a dequantization
	}
	return b.apply(opr.Cast{DType: d}, x)
}

// wholeNumbers returns float32 that are whole as integers that hold them, from which a cast back costs nothing.
func (b *builder) wholeNumbers(floats *value, d formats.DType) *value {
	integers := b.cast(floats, d)
	b.asFloats[integers] = floats
	return integers
}

// convert converts x as ONNX's Cast does: to a narrower type, an integer wraps around and a float is rounded.
func (b *builder) convert(x *value, from, to dataType) *value {
	d := to.element().DType
	low, high := to.integerRange()
	least, greatest := from.integerRange()
	switch {
	case from == to:
		return x
	case to == typeFloat16 && x.DType == formats.Float64:
		return b.cast(b.cast(x, formats.Float16), d)
	case to == typeFloat16:
		return b.cast(b.cast(b.cast(x, d), formats.Float16), d)
	case to == typeBFloat16:
		return b.apply(opr.Narrow{To: formats.BFloat16, DType: d}, b.cast(x, d))
	case to.isNibble():
		return b.wrapNibbles(x, to)
	case d.IsInteger() && x.DType.IsInteger() && (least < low || greatest > high):
		return b.wrap(x, d)
	}
	return b.cast(x, d)
}

// wrap gives the low bits of integers another type.
func (b *builder) wrap(x *value, d formats.DType) *value {
	if x.DType == d {
		return x
	}
	return b.apply(opr.Narrow{To: d, DType: d}, x)
}

func (b *builder) wrapNibbles(x *value, to dataType) *value {
	low, _ := to.integerRange()
	x = b.withNumber(opr.Sub, b.convert(x, dataTypeOf(x.DType), typeInt64), low)
	x = b.apply(opr.Arithmetic{Mode: opr.OpMod}, x, b.scalar(formats.Int64, 16))
	return b.cast(b.withNumber(opr.Add, x, low), to.element().DType)
}

// castTarget returns the type that a Cast or a CastLike gives.
func (c *call) castTarget() dataType {
	if c.op == "CastLike" {
		c.encoded(1)
		return c.typeOf(c.inputs[1])
	}
	return dataType(c.intAttr("to", 0))
}

func cast(c *call) *value {
	x := c.input(0)
	c.resultType = c.castTarget()
	return c.convert(x, c.typeOf(c.inputs[0]), c.resultType)
}
