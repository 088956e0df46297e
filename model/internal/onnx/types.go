package onnx

import (
	"cmp"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/stored"
	"github.com/layoutopt/layoutopt/opr"
)

// dataType is TensorProto.DataType.
type dataType int

const (
	typeFloat dataType = iota + 1
	typeUint8
	typeInt8
	typeUint16
	typeInt16
	typeInt32
	typeInt64
	typeString
	typeBool
	typeFloat16
	typeDouble
	typeUint32
	typeUint64
	typeBFloat16 dataType = 16
	typeUint4    dataType = 21
	typeInt4     dataType = 22
)

var typeNames = []string{
	"a type other than tensor", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16", "float64",
	"uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz",
	"uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2",
}

func (d dataType) String() string {
	if d < 0 || int(d) >= len(typeNames) {
		return fmt.Sprintf("element type %d", int(d))
	}
	return typeNames[d]
}

// elements gives the type that each is computed in. All floats are float32.
var elements = map[dataType]stored.Element{
	typeFloat: stored.Plain(formats.Float32), typeFloat16: stored.WideFloat16, typeBFloat16: stored.BFloat16, typeDouble: stored.Float64,
	typeInt8: stored.Plain(formats.Int8), typeInt16: stored.Int16, typeInt32: stored.Plain(formats.Int32), typeInt64: stored.Plain(formats.Int64),
	typeUint8: stored.Plain(formats.Uint8), typeUint16: stored.Uint16, typeUint32: stored.Uint32, typeUint64: stored.Uint64,
	typeBool: stored.Plain(formats.Bool), typeInt4: stored.Plain(formats.Int8), typeUint4: stored.Plain(formats.Uint8),
}

func (d dataType) isSupported() bool {
	_, ok := elements[d]
	return ok
}

func (d dataType) isNibble() bool { return d == typeInt4 || d == typeUint4 }

// isPort reports whether an input can have the type.
func (d dataType) isPort() bool { return d.isSupported() && !d.isNibble() }

func (d dataType) element() stored.Element {
	if !d.isSupported() {
		bail.Errorf("%v is not supported", d)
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

var ownTypes = map[formats.DType]dataType{
	formats.Float32: typeFloat, formats.Float16: typeFloat16, formats.Int8: typeInt8, formats.Uint8: typeUint8,
	formats.Int32: typeInt32, formats.Int64: typeInt64, formats.Bool: typeBool,
}

func dataTypeOf(d formats.DType) dataType { return ownTypes[d] }

// ifSubstituted returns d if it is computed in another type, and otherwise 0.
func (d dataType) ifSubstituted() dataType {
	if d == dataTypeOf(elements[d].DType) {
		return 0
	}
	return d
}

// integerRange returns the least and the greatest integer of a type that quantization can give.
func (d dataType) integerRange() (low, high float64) {
	switch d {
	case typeInt4:
		return -8, 7
	case typeUint4:
		return 0, 15
	case typeInt16:
		return math.MinInt16, math.MaxInt16
	case typeUint16:
		return 0, math.MaxUint16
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
	"Where": 1, "CastLike": 1, "DequantizeLinear": 1, "OneHot": 2,
	"Shape": -1, "Size": -1, "ArgMax": -1, "ArgMin": -1, "NonZero": -1, "ConstantOfShape": -1, "Cast": -1, "QuantizeLinear": -1,
}

// substitutedType returns the type in the file of the call's result i, if that is computed in another.
func (c *call) substitutedType(i int, result *value) dataType {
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

// wholeNumbers returns floats that are whole as int32, from which a cast back costs nothing.
func (b *builder) wholeNumbers(floats *value) *value {
	integers := b.cast(floats, formats.Int32)
	b.asFloats[integers] = floats
	return integers
}

// convert converts x as ONNX's Cast does: to a narrower type, an integer wraps around and a float is rounded.
func (b *builder) convert(x *value, from, to dataType) *value {
	d := to.element().DType
	low, high := to.integerRange()
	least, greatest := from.integerRange()
	switch narrows := least < low || greatest > high; {
	case from == to:
		return x
	case to == typeFloat16:
		return b.cast(b.cast(b.cast(x, formats.Float32), formats.Float16), d)
	case to == typeBFloat16:
		return b.apply(opr.Narrow{To: "bfloat16"}, b.cast(x, d))
	case d.IsFloat() || to == typeBool || to == typeInt64 || to == typeUint64:
	case to.isNibble():
		return b.wrapNibbles(x, to)
	case !x.DType.IsFloat() && (narrows || to == typeUint32):
		return b.apply(opr.Narrow{To: opr.NarrowType(to.String())}, x)
	}
	return b.cast(x, d)
}

func (b *builder) wrapNibbles(x *value, to dataType) *value {
	low, _ := to.integerRange()
	x = b.withNumber(opr.Sub, b.cast(x, formats.Int64), float32(low))
	x = b.apply(opr.Arithmetic{Mode: opr.OpMod}, x, b.scalar(formats.Int64, 16))
	return b.cast(b.withNumber(opr.Add, x, float32(low)), to.element().DType)
}

// wrapped keeps the result of integer arithmetic within its type, where that is computed in a wider one.
func (c *call) wrapped(y *value) *value {
	if d := c.typeOf(c.inputs[0]); d == typeInt16 || d == typeUint16 || d == typeUint32 {
		return c.convert(y, typeInt64, d)
	}
	return y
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
