package randgraph

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/opr"
)

// encoding returns an 8-bit encoding that covers a range, and zero.
func (b *builder) encoding(low, high float32) graph.Encoding {
	low, high = min(low, 0), max(high, 0)
	// The jitter keeps scales from being simple multiples of each other, which would make ties common.
	scale := max(high-low, 0.1) / 255 * (1 + b.Float32()/16)
	least, _ := b.levelType.Range()
	return graph.Encoding{DType: b.levelType, Scale: scale, ZeroPoint: int32(least + math.Round(float64(-low/scale)))}
}

func (b *builder) dequantize(q *graph.Value) *graph.Value { return b.exact(opr.TypeCvt{}, q) }

// dequantizedFrom returns the quantized value that x is the floats of, or nil.
func dequantizedFrom(x *graph.Value) *graph.Value {
	n := x.Producer
	if n != nil && n.Op.Kind() == (opr.TypeCvt{}).Kind() && n.Inputs[0].IsQuantized() {
		return n.Inputs[0]
	}
	return nil
}

// levels returns x in 8 bits.
func (b *builder) levels(x *graph.Value) *graph.Value {
	q := dequantizedFrom(x)
	if q != nil {
		return q
	}
	return b.exact(opr.TypeCvt{Output: b.encoding(b.span(x))}, x)
}

// rounded takes most results of a quantized graph to 8 bits and back.
func (b *builder) rounded(x *graph.Value) *graph.Value {
	if !b.quantized || b.oneIn(5) {
		return x
	}
	return b.dequantize(b.levels(x))
}

// resample adds an operator that can work on 8 bits as it is, and sometimes has it do so.
func (b *builder) resample(op func(output graph.Encoding) graph.Op, x *graph.Value, others ...*graph.Value) *graph.Value {
	if !b.quantized || b.oneIn(2) {
		return b.apply(op(graph.Encoding{}), append([]*graph.Value{x}, others...)...)
	}
	output := pick(b, graph.Encoding{}, b.encoding(b.span(x)))
	return b.dequantize(b.exact(op(output), append([]*graph.Value{b.levels(x)}, others...)...))
}

// quantizedFilter returns 8-bit weights that are about as large as float ones within ±bound.
func (b *builder) quantizedFilter(shape formats.Shape, channels int, bound, inputScale float32) opr.Filter {
	scales := pick(b, 1, channels, channels)
	weights := graph.Type{Encoding: graph.Encoding{DType: pick(b, formats.Int8, formats.Int8, formats.Uint8)}, Shape: shape}
	f := opr.Filter{Weight: b.blank(weights)}
	if f.Weight == nil {
		f.Weight = noise(b.Rand, weights)
	}
	f.WeightScale = b.uniform(bound/160, bound/100, scales)
	low, _ := f.Weight.DType.Range()
	if low == 0 || b.oneIn(6) {
		middle := int(low) + 128
		f.WeightZero = b.integers(middle-9, middle+9, scales)
	}
	if !b.oneIn(4) {
		limit := int(64 / bound / inputScale)
		f.Bias = b.integers(-limit, limit, channels)
	}
	return f
}

func (b *builder) integers(low, high, count int) *graph.Tensor {
	values := lists.Of(count, func(int) int32 { return int32(b.between(low, high)) })
	return graph.TensorOf(values, count)
}
