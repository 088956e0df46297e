package onnx

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/model/internal/bail"
)

// Tensors have no float64, but exporters compute sizes in it, and Floor(100 * 0.53) is 53 in
// float64 and 52 in float32. So a constant of float64 keeps its exact elements beside its float32
// value, and the operators here fold those. Moving them is left to the usual translators, on their bits.

var (
	doubleMovers = []string{"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Concat", "Slice", "Split", "Gather", "Expand", "Tile", "Where"}

	doubleFunctions = map[string]func(float64) float64{
		"Abs": math.Abs, "Ceil": math.Ceil, "Floor": math.Floor, "Round": math.RoundToEven, "Sqrt": math.Sqrt, "Exp": math.Exp, "Log": math.Log,
		"Sin": math.Sin, "Cos": math.Cos, "Tan": math.Tan, "Atan": math.Atan, "Tanh": math.Tanh, "Erf": math.Erf,
		"Neg": func(x float64) float64 { return -x }, "Reciprocal": func(x float64) float64 { return 1 / x },
	}

	doubleOperations = map[string]func(x, y float64) float64{
		"Add": plus, "Sum": plus, "Sub": func(x, y float64) float64 { return x - y }, "Mul": multiplied, "Div": func(x, y float64) float64 { return x / y },
		"Pow": math.Pow, "Min": math.Min, "Max": math.Max, "Mod": math.Mod,
	}

	doubleRelations = map[string]func(x, y float64) bool{
		"Equal": func(x, y float64) bool { return x == y }, "Less": func(x, y float64) bool { return x < y }, "Greater": func(x, y float64) bool { return x > y },
		"LessOrEqual": func(x, y float64) bool { return x <= y }, "GreaterOrEqual": func(x, y float64) bool { return x >= y },
	}

	doubleReductions = map[string]func(x, y float64) float64{
		"ReduceSum": plus, "ReduceMean": plus, "ReduceProd": multiplied, "ReduceMin": math.Min, "ReduceMax": math.Max,
	}
)

func plus(x, y float64) float64 { return x + y }

func multiplied(x, y float64) float64 { return x * y }

// doubles is a constant in float64.
type doubles struct {
	shape    formats.Shape
	elements []float64
}

// exactInput returns input i, which is constant.
func (c *call) exactInput(i int) doubles {
	v := c.input(i)
	c.affordScratch(v.Shape)
	if exact, ok := c.doubles[c.inputs[i]]; ok {
		return doubles{v.Shape, exact}
	}
	if t := c.model.initializers[c.inputs[i]]; t != nil && t.dataType == typeDouble {
		return c.loadDoubles(t)
	}
	return doubles{v.Shape, c.fold(v).Float64s()}
}

func (b *builder) loadDoubles(t *tensor) doubles {
	data := b.contents(t)
	x := doubles{t.shape, make([]float64, len(data)/8)}
	bail.Must(binary.Decode(data, binary.LittleEndian, x.elements))
	return x
}

// exactResult makes x the call's next result.
func (c *call) exactResult(x doubles) *value {
	t := graph.Float32(x.shape...)
	bail.If(t.Validate())
	wantLength("the tensor", x.elements, t.Shape.Size())
	bail.If(c.budget.Take(12 * int64(len(x.elements))))
	rounded := graph.NewTensor(t)
	rounded.SetFloat64s(x.elements)
	c.resultType, c.exactResults = typeDouble, append(c.exactResults, x.elements)
	return c.literal(rounded)
}

func (b *builder) bitsOf(x doubles) *value {
	return b.literal(graph.TensorOf(raw.Slice[int64](raw.Bytes(x.elements)), x.shape...))
}

func (b *builder) fromBits(bits *value) doubles {
	return doubles{bits.Shape, raw.Slice[float64](b.fold(bits).Data)}
}

// doubleTranslator returns what folds the call in float64, or nil if that is not needed or not possible.
func (c *call) doubleTranslator() translator {
	isCast := c.op == "Cast" || c.op == "CastLike"
	involved := isCast && c.castTarget() == typeDouble
	for i, name := range c.inputs {
		if name == "" || c.op == "CastLike" && i == 1 {
			continue
		}
		if !c.isConstant(c.lookup(name)) {
			return nil
		}
		involved = involved || c.typeOf(name) == typeDouble
	}
	switch _, legacyBroadcast := c.attribute("broadcast"); {
	case !involved || legacyBroadcast || !c.has(0):
	case isCast:
		return castDoubles
	case slices.Contains(doubleMovers, c.op) && (c.op == "Where" || c.typeOf(c.inputs[0]) == typeDouble):
		return moveDoubles
	case c.typeOf(c.inputs[0]) != typeDouble:
	case doubleFunctions[c.op] != nil:
		return mapDoubles
	case doubleOperations[c.op] != nil && (c.op != "Mod" || c.flag("fmod")):
		return combineDoubles
	case doubleRelations[c.op] != nil:
		return compareDoubles
	case doubleReductions[c.op] != nil && c.input(0).Shape.Size() > 0:
		return reduceDoubles
	case c.op == "Clip":
		return clipDoubles
	}
	return nil
}

func castDoubles(c *call) *value {
	x, to := c.exactInput(0), c.castTarget()
	if to == typeDouble {
		return c.exactResult(x)
	}
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: to.element().DType}, Shape: x.shape})
	t.SetFloat64s(x.elements)
	c.resultType = to
	return c.convert(c.literal(t), dataTypeOf(t.DType), to)
}

func moveDoubles(c *call) *value {
	onBits := c.with(c.attributes)
	for i, name := range c.inputs {
		if name != "" && c.typeOf(name) == typeDouble {
			onBits.give(c.bitsOf(c.exactInput(i)))
		} else {
			onBits.inputs = append(onBits.inputs, name)
		}
	}
	first := c.exactResult(c.fromBits(translators[c.op](onBits)))
	for _, bits := range onBits.moreResults {
		c.moreResults = append(c.moreResults, c.exactResult(c.fromBits(bits)))
	}
	return first
}

func mapDoubles(c *call) *value {
	x := c.exactInput(0)
	y := doubles{x.shape, make([]float64, len(x.elements))}
	for i, v := range x.elements {
		y.elements[i] = doubleFunctions[c.op](v)
	}
	return c.exactResult(y)
}

// zip applies f to two constants, broadcast together.
func (b *builder) zip(x, y doubles, f func(x, y float64) float64) doubles {
	x = b.fromBits(b.broadcast(b.bitsOf(x), y.shape))
	y = b.fromBits(b.broadcast(b.bitsOf(y), x.shape))
	z := doubles{x.shape, make([]float64, len(x.elements))}
	for i := range z.elements {
		z.elements[i] = f(x.elements[i], y.elements[i])
	}
	return z
}

func combineDoubles(c *call) *value {
	x := c.exactInput(0)
	for i := 1; i < len(c.inputs); i++ {
		x = c.zip(x, c.exactInput(i), doubleOperations[c.op])
	}
	return c.exactResult(x)
}

func clipDoubles(c *call) *value {
	x := c.exactInput(0)
	for i, name := range []string{"min", "max"} {
		bound := doubles{nil, []float64{float64(c.floatAttr(name, float32(math.Inf(2*i-1))))}}
		if c.has(1 + i) {
			bound = c.exactInput(1 + i)
		}
		x = c.zip(x, bound, []func(x, y float64) float64{math.Max, math.Min}[i])
	}
	return c.exactResult(x)
}

func compareDoubles(c *call) *value {
	holds := c.zip(c.exactInput(0), c.exactInput(1), func(x, y float64) float64 {
		if doubleRelations[c.op](x, y) {
			return 1
		}
		return 0
	})
	t := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: formats.Bool}, Shape: holds.shape})
	t.SetFloat64s(holds.elements)
	return c.literal(t)
}

func reduceDoubles(c *call) *value {
	return c.exactResult(c.fromBits(c.reduction(func(x *value, axes []int) *value {
		others, shape := without(span(0, len(x.Shape)), axes), slices.Clone(x.Shape)
		for _, axis := range axes {
			shape[axis] = 1
		}
		lines := c.fromBits(c.transpose(c.bitsOf(c.exactInput(0)), slices.Concat(others, axes)...)).elements
		y := doubles{shape: shape}
		for line := range slices.Chunk(lines, len(lines)/shape.Size()) {
			total := line[0]
			for _, v := range line[1:] {
				total = doubleReductions[c.op](total, v)
			}
			if c.op == "ReduceMean" {
				total /= float64(len(line))
			}
			y.elements = append(y.elements, total)
		}
		return c.bitsOf(y)
	})))
}
