package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// product holds the operands of a convolution or a matrix product. If ONNX dequantizes both
// just before it, these are the integers, and the filter has their scales.
type product struct {
	data, weight *value
	// filter lacks its Weight, which the caller has yet to shape.
	filter opr.Filter
	// remainder is what rounding the bias to integers left of each channel, or nil if that is nothing.
	remainder []float32
}

// product picks the operands. Output channels lie along that axis of the weight, once for each repeat.
func (b *builder) product(x, weight, bias *value, axis, repeats int) product {
	channels := times(weight.Shape[axis], repeats)
	if bias != nil && bias.Shape.Size() != channels {
		bail.Errorf("the bias is %v, want %d elements", bias.Shape, channels)
	}
	if p, ok := b.integerProduct(x, weight, bias, axis, repeats); ok {
		return p
	}
	p := product{data: x, weight: weight}
	if bias != nil {
		p.filter.Bias = b.hold(b.reshape(bias, channels))
	}
	return p
}

// conv returns the operator, but for its window and groups.
func (p product) conv(weight *graph.Tensor, output graph.Encoding) opr.Conv {
	c := opr.Conv{Filter: p.filter}
	c.Weight = weight
	if p.data.IsQuantized() {
		c.Output = output
	}
	if p.remainder != nil {
		c.Post = []opr.PostOp{{Mode: opr.Add, Value: graph.TensorOf(p.remainder, append([]int{1, len(p.remainder)}, ones(len(weight.Shape)-2)...)...)}}
	}
	return c
}

// multipliesIntegers reports whether x and weight are bytes that were dequantized: x as a whole,
// and the constant weight as a whole or along that axis.
func (b *builder) multipliesIntegers(x, weight *value, axis int) bool {
	data, ok := b.dequantized[x]
	if !ok || !data.levels.DType.IsByte() || !data.isUniform() {
		return false
	}
	w, ok := b.dequantized[weight]
	return ok && w.levels.DType.IsByte() && b.isConstant(weight) && w.hasPositiveScales() && (len(w.scales) == 1 || w.axis == axis)
}

func (b *builder) integerProduct(x, weight, bias *value, axis, repeats int) (p product, ok bool) {
	if !b.multipliesIntegers(x, weight, axis) {
		return p, false
	}
	data, w := b.dequantized[x], b.dequantized[weight]
	scales, zeros := w.scales, w.zeros
	if len(scales) > 1 {
		scales, zeros = slices.Repeat(scales, repeats), slices.Repeat(zeros, repeats)
	}
	p.filter.WeightScale = graph.TensorOf(scales, len(scales))
	if slices.ContainsFunc(zeros, func(zero int32) bool { return zero != 0 }) {
		p.filter.WeightZero = graph.TensorOf(zeros, len(zeros))
	}
	if bias != nil {
		if p.filter.Bias, p.remainder, ok = b.integerBias(bias, data.scales[0], scales); !ok {
			return p, false
		}
	}
	p.data, p.weight = b.reinterpret(data.levels, data.encoding()), b.bare(w.levels)
	return p, true
}

// integerBias counts bias in units of the product's scale, or reports that an int32 cannot.
// A bias that the file keeps in floats may leave a remainder.
func (b *builder) integerBias(bias *value, dataScale float32, weightScales []float32) (_ *graph.Tensor, remainder []float32, ok bool) {
	var numbers []float64
	if q, ok := b.dequantized[bias]; ok && (len(q.scales) == 1 || len(q.scales) == bias.Shape.Size()) {
		// In float64, where large integers survive.
		numbers = b.fold(q.levels).Float64s()
		for i, level := range numbers {
			numbers[i] = (level - float64(q.zeros[i%len(q.zeros)])) * float64(q.scales[i%len(q.scales)])
		}
	} else {
		numbers = b.fold(bias).Float64s()
	}
	levels := make([]int32, len(numbers))
	low, high := formats.Int32.Range()
	for i, number := range numbers {
		unit := float64(float32(dataScale * weightScales[i%len(weightScales)]))
		level := math.RoundToEven(number / unit)
		if !(level >= low && level <= high) {
			return nil, nil, false
		}
		levels[i] = int32(level)
		// Less than this is the rounding of the file's own float32.
		rest := number - level*unit
		if math.Abs(rest) > 0x1p-22*math.Abs(number) {
			if remainder == nil {
				remainder = make([]float32, len(numbers))
			}
			remainder[i] = float32(rest)
		}
	}
	return graph.TensorOf(levels, len(levels)), remainder, true
}
