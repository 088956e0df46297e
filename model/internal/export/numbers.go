package export

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// real returns the numbers that an input stands for, in float32.
func (c *call) real(i int) *tensor {
	t := c.types[i]
	if !t.IsQuantized() {
		return c.cast(c.in[i], float32Type)
	}
	if t.DType == formats.Int32 && t.ZeroPoint != 0 { // which ONNX does not allow
		return c.with("Mul", c.with("Sub", c.cast(c.in[i], float32Type), float64(t.ZeroPoint)), float64(t.Scale))
	}
	return c.emit("DequantizeLinear", float32Type, t.Shape, append(list(c.in[i]), c.encoding(t.Encoding)...))
}

func (s *scope) encoding(e graph.Encoding) []*tensor {
	return list(s.number(float32Type, float64(e.Scale)), s.number(elementTypeOf(e.DType), float64(e.ZeroPoint)))
}

// numeric is real, but leaves integers exact.
func (c *call) numeric(i int) *tensor {
	if c.types[i].IsQuantized() {
		return c.real(i)
	}
	return c.widen(c.in[i])
}

// widened returns the type in which runtimes have every operator for elements of that type. None holds a uint64: see signed.
func widened(t elementType) elementType {
	d := dtypeOf(t)
	switch {
	case d.InFloat32():
		return float32Type
	case d.Size() < 4:
		return int32Type
	case d == formats.Uint32:
		return int64Type
	default:
		return t
	}
}

func (s *scope) widen(x *tensor) *tensor { return s.cast(x, widened(x.dtype)) }

// signed is widen for the operators that give the same bits for an int64 as for a uint64.
func (s *scope) signed(x *tensor) *tensor {
	if x.dtype == uint64Type {
		return s.cast(x, int64Type)
	}
	return s.widen(x)
}

// ordered is widen for the operators that only compare. It moves a uint64 by half its range, and so undoes itself.
func (s *scope) ordered(x *tensor) *tensor {
	if x.dtype == uint64Type {
		return s.with("Add", s.signed(x), math.MinInt64)
	}
	return s.widen(x)
}

// store gives numbers the encoding of the result. An integer with no scale has a scale of 1.
func (c *call) store(x *tensor) *tensor {
	e := c.outs[0].Encoding
	switch {
	case e.DType.IsFloat() || x.dtype != float32Type:
		return c.cast(x, elementTypeOf(e.DType))
	case e.DType.IsByte() && e.IsQuantized():
		return c.emit("QuantizeLinear", elementTypeOf(e.DType), x.shape, append(list(x), c.encoding(e)...))
	case e.IsQuantized():
		return c.saturate(c.with("Add", c.unary("Round", c.with("Div", x, float64(e.Scale))), float64(e.ZeroPoint)), e.DType)
	default:
		return c.saturate(c.unary("Round", x), e.DType)
	}
}

// saturate casts x, and clips it first where ONNX would wrap around or leave the result open.
func (s *scope) saturate(x *tensor, d formats.DType) *tensor {
	to := elementTypeOf(d)
	low, high := d.Range()
	least, greatest := dtypeOf(x.dtype).Range()
	switch {
	case !d.IsInteger() || low <= least && greatest <= high:
	case x.dtype == uint64Type:
		_, most := raw.Bounds(d)
		x = s.binary("Min", x, s.literal(graph.TensorOf([]uint64{most})))
	case d.Size() < 4 || dtypeOf(x.dtype).IsInteger():
		x = s.clip(s.widen(x), low, high)
	}
	return s.cast(x, to)
}

func (s *scope) clip(x *tensor, low, high float64) *tensor {
	if s.opset < 12 && x.dtype != float32Type {
		return s.with("Min", s.with("Max", x, low), high)
	}
	// A bound that is left out would be the largest finite number.
	return s.shaped("Clip", x.shape, list(x, s.number(x.dtype, low), s.number(x.dtype, high)))
}

func capitalized[S ~string](word S) string {
	return strings.ToUpper(string(word[:1])) + string(word[1:])
}

func (c *call) elemwise(steps []opr.PostOp) *tensor {
	out := c.outs[0]
	if out.IsQuantized() || out.DType.IsFloat() {
		return c.store(c.chain(c.real(0), steps))
	}
	// Integers are truncated after each step, and saturated after the last.
	x := c.widen(c.in[0])
	for _, p := range steps {
		work := x.dtype
		if !keepsIntegers(p) {
			work = float64Type
		}
		x = c.cast(c.step(c.cast(x, work), p), x.dtype)
	}
	return c.saturate(x, out.DType)
}

// keepsIntegers reports whether a step gives the same on integers as on floats that are then truncated.
func keepsIntegers(p opr.PostOp) bool {
	fractional := func(v float64) bool { return v != math.Trunc(v) }
	low, high, clamps := p.Bounds()
	if clamps {
		return !fractional(float64(low)) && !fractional(float64(high))
	}
	exact := []opr.Mode{opr.Identity, opr.Add, opr.Sub, opr.Mul, opr.Div, opr.Min, opr.Max, opr.Abs, opr.Neg}
	return slices.Contains(exact, p.Mode) && (p.Value == nil || !slices.ContainsFunc(p.Value.Float64s(), fractional))
}

// chain applies post-ops to x.
func (c *call) chain(x *tensor, steps []opr.PostOp) *tensor {
	for _, p := range steps {
		x = c.step(x, p)
	}
	return x
}

func (c *call) step(x *tensor, p opr.PostOp) *tensor {
	if !p.Mode.IsBinary() {
		return c.activation(x, p)
	}
	var y *tensor
	switch {
	case p.Value != nil:
		y = c.weight(p.Value, "")
	case x.dtype == float32Type:
		y = c.real(p.Input)
	default:
		y = c.in[p.Input]
	}
	y = c.cast(y, x.dtype)
	if p.Extend {
		y = c.pad(y, make([]int, 4), []int{0, extent.Sub(x.shape[formats.C], y.shape[formats.C]), 0, 0}, 0)
	}
	if p.Reverse {
		x, y = y, x
	}
	if p.Mode == opr.Mask {
		return c.mask(x, y)
	}
	if p.Mode != opr.PReLU {
		return c.binary(capitalized(p.Mode), x, y)
	}
	// ONNX broadcasts only the slope.
	shape := broadcast(x, y)
	if !slices.Equal(shape, x.shape) {
		x = c.shaped("Expand", shape, list(x, c.ints(shape...)))
	}
	return c.binary("PRelu", x, y)
}

// mask gives y where y has a minus sign. Only its reciprocal shows that of a zero.
func (s *scope) mask(x, y *tensor) *tensor {
	reciprocal := s.unary("Reciprocal", y)
	negative := s.emit("Less", boolType, y.shape, list(s.binary("Add", y, reciprocal), s.number(y.dtype, 0)))
	return s.emit("Where", x.dtype, broadcast(x, y), list(negative, y, x))
}

func (s *scope) activation(x *tensor, p opr.PostOp) *tensor {
	gated := func(gate *tensor) *tensor { return s.binary("Mul", x, gate) }
	if x.dtype == float64Type && float64Forms[p.Mode] != nil {
		return float64Forms[p.Mode](s, x, float64(p.Alpha), float64(p.Beta))
	}
	low, high, clamps := p.Bounds()
	switch {
	case p.Mode == opr.ReLU && x.dtype == float32Type:
		return s.unary("Relu", x)
	case clamps:
		return s.clip(x, float64(low), float64(high))
	}
	switch p.Mode {
	case opr.Identity:
		return x
	case opr.Sigmoid, opr.Tanh, opr.Softplus, opr.Exp, opr.Log, opr.Sqrt, opr.Erf, opr.Abs, opr.Neg, opr.Floor, opr.Ceil, opr.Round:
		return s.unary(capitalized(p.Mode), x)
	case opr.LeakyReLU:
		return s.unary("LeakyRelu", x, floatAttr("alpha", p.Alpha))
	case opr.ELU:
		return s.unary("Elu", x, floatAttr("alpha", p.Alpha))
	case opr.HardSigmoid:
		return s.unary("HardSigmoid", x, floatAttr("alpha", p.Alpha), floatAttr("beta", p.Beta))
	case opr.SiLU:
		if p.Alpha != 0 {
			return gated(s.unary("Sigmoid", s.with("Mul", x, float64(p.Alpha))))
		}
		return gated(s.unary("Sigmoid", x))
	case opr.HardSwish:
		if x.dtype == float64Type {
			return gated(float64Forms[opr.HardSigmoid](s, x, cmp.Or(float64(p.Alpha), 1.0/6), 0.5))
		}
		if s.opset >= 14 && p.Alpha == 0 {
			return s.unary("HardSwish", x)
		}
		return gated(s.activation(x, opr.PostOp{Mode: opr.HardSigmoid, Alpha: cmp.Or(p.Alpha, 1.0/6), Beta: 0.5}))
	case opr.Mish:
		return gated(s.unary("Tanh", s.activation(x, opr.Activation(opr.Softplus))))
	case opr.GELU:
		if s.opset >= 20 {
			return s.unary("Gelu", x)
		}
		return s.with("Mul", gated(s.with("Add", s.unary("Erf", s.with("Div", x, math.Sqrt2)), 1)), 0.5)
	case opr.GELUTanh:
		if s.opset >= 20 && x.dtype == float32Type {
			return s.unary("Gelu", x, stringAttr("approximate", "tanh"))
		}
		inner := gated(s.with("Add", s.with("Mul", gated(x), 0.044715), 1))
		return s.with("Mul", gated(s.with("Add", s.unary("Tanh", s.with("Mul", inner, math.Sqrt(2/math.Pi))), 1)), 0.5)
	}
	bail.Errorf("ONNX has no form for the mode %s", p.Mode)
	return nil
}
