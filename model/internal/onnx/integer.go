package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

// ConvInteger and MatMulInteger have a zero point that a run may compute, and the integer kernels
// need theirs beforehand. So they run with a fixed one, and the difference is made up afterwards:
//
//	sum (x - zero) w  =  sum (x - fixed) w  +  (fixed - zero) sum w
//
// The kernels give their int32 sums as float32, which is exact up to 2^24. If a sum could be larger
// and anything but a cast to float reads it, the product is done in int32 instead.

func dynamicQuantizeLinear(c *call) *value {
	const levels = 255
	x := c.input(0)
	extreme := func(reduction opr.Reduction, m opr.Mode) *value {
		return c.withNumber(m, c.reshape(c.reduce(reduction, c.reshape(x, x.Shape.Size()), []int{0})), 0)
	}
	low, high := extreme(opr.ReduceMin, opr.Min), extreme(opr.ReduceMax, opr.Max)
	flat := c.apply(opr.Compare{Mode: opr.Equal}, low, high)
	// A constant divisor would be turned into a factor, and the scale's last bit decides ties.
	oneIfFlat := func(v *value) *value { return c.apply(opr.Where{}, flat, c.scalar(x.DType, 1), v) }
	scale := c.binary(opr.Div, oneIfFlat(c.binary(opr.Sub, high, low)), oneIfFlat(c.scalar(x.DType, levels)))
	zero := c.unary(opr.Round, c.step(opr.PostOp{Mode: opr.Clip, Beta: levels}, c.binary(opr.Div, c.unary(opr.Neg, low), scale)))
	zeroByte := c.saturate(zero, typeUint8)
	c.asFloats[zeroByte], c.moreResults = zero, []*value{scale, zeroByte}
	return c.saturate(c.binary(opr.Add, c.unary(opr.Round, c.binary(opr.Div, x, scale)), zero), typeUint8)
}

// centered returns input i less the zero point at input i+2, as int32. A vector of zero points lies along that axis.
func (c *call) centered(i, axis int) *value {
	x := c.cast(c.input(i), formats.Int32)
	if !c.has(i + 2) {
		return x
	}
	zero := c.cast(c.input(i+2), formats.Int32)
	switch {
	case zero.Shape.Size() == 1:
		zero = c.reshape(zero)
	case len(zero.Shape) == 1:
		zero = c.along(zero, axisOf(axis, len(x.Shape)), len(x.Shape))
	}
	return c.binary(opr.Sub, x, zero)
}

// integerOperands returns the data with the fixed zero point and the weights, both as if dequantized with
// scales of 1, or false if the integer kernels cannot serve. Output channels lie along that axis of the weights.
func (c *call) integerOperands(axis int) (x, weight *value, ok bool) {
	x, weight = c.input(0), c.input(1)
	if !x.DType.IsByte() || !weight.DType.IsByte() {
		bail.Errorf("its inputs are %v and %v, want int8 or uint8", x.DType, weight.DType)
	}
	if !c.isConstant(weight) || x.Shape.Size() == 0 || weight.Shape.Size() == 0 || c.has(2) && c.input(2).Shape.Size() != 1 || c.has(3) && !c.isConstant(c.input(3)) {
		return nil, nil, false
	}
	q := quantized{zeros: []int32{0}, axis: axis}
	if c.has(3) {
		q.zeros = graph.Elements[int32](c.fold(c.cast(c.input(3), formats.Int32)))
		if len(q.zeros) != 1 {
			wantLength("the weights' zero point", q.zeros, weight.Shape[axis])
		}
	}
	q.scales = slices.Repeat([]float32{1}, len(q.zeros))
	const widestDifference = 2 * 255 // the product and its correction each take one difference of bytes
	if !c.castOnly[c.outputs[0]] && widestDifference*slices.Max(c.channelSums(axis, math.Abs)) > 1<<24 {
		return nil, nil, false
	}
	return c.dequantize(x, quantized{scales: []float32{1}, zeros: []int32{c.fixedZero()}}), c.dequantize(weight, q), true
}

// fixedZero returns the data's own zero point if that is constant, and otherwise the middle of its range.
func (c *call) fixedZero() int32 {
	switch {
	case !c.has(2):
		return 0
	case c.isConstant(c.input(2)):
		return int32(c.number(c.input(2)))
	case c.input(0).DType == formats.Uint8:
		return 128
	}
	return 0
}

// channelSums returns, for each index along an axis of the constant weights, the sum of f of them less their zero point.
func (c *call) channelSums(axis int, f func(float64) float64) []float64 {
	weight, zeros := c.fold(c.input(1)), []float64{0}
	if c.has(3) {
		zeros = c.fold(c.input(3)).Float64s()
	}
	c.affordScratch(weight.Shape)
	sums, run := make([]float64, weight.Shape[axis]), weight.Shape[axis+1:].Size()
	for i, w := range weight.Float64s() {
		channel := i / run % len(sums)
		sums[channel] += f(w - zeros[channel%len(zeros)])
	}
	return sums
}

// weightSums returns the sum of each output channel's weights, which lie along that axis.
func (c *call) weightSums(axis int) *value {
	sums := graph.NewTensor(graph.Float32(c.input(1).Shape[axis]))
	sums.SetFloat64s(c.channelSums(axis, func(w float64) float64 { return w }))
	return c.literal(sums)
}

// corrected makes up for the fixed zero point in y. Sums gives what is left of y's sums on an input of ones.
func (c *call) corrected(y *value, sums func() *value) *value {
	if c.has(2) && !c.isConstant(c.input(2)) {
		difference := c.binary(opr.Sub, c.scalar(formats.Float32, float64(c.fixedZero())), c.reshape(c.cast(c.input(2), formats.Float32)))
		y = c.binary(opr.Add, y, c.binary(opr.Mul, difference, sums()))
	}
	return c.wholeNumbers(y, formats.Int32)
}

func matMulInteger(c *call) *value {
	if len(c.input(1).Shape) == 2 {
		if x, weight, ok := c.integerOperands(1); ok {
			return c.corrected(c.matMul(x, weight, graph.Encoding{}), func() *value { return c.weightSums(1) })
		}
	}
	return c.matMul(c.centered(0, -2), c.centered(1, -1), graph.Encoding{})
}

func convInteger(c *call) *value {
	rank := len(c.input(0).Shape)
	wantRank(c.input(0), 3, 5)
	wantRank(c.input(1), rank, rank)
	x, weight, ok := c.integerOperands(0)
	if !ok {
		return c.convolveByProduct(c.centered(0, 1), c.centered(1, 0))
	}
	return c.corrected(c.convolve(x, weight, nil, graph.Encoding{}), func() *value {
		planar := c.planar(x).Shape
		if !c.slidingWindow(c.kernel(c.planar(weight).Shape, rank), rank, planar).IsPadded() {
			return c.along(c.weightSums(0), formats.C, rank)
		}
		// Padding holds the true zero point, so only the taps inside the image count.
		inside := c.broadcast(c.scalar(formats.Float32, 1), slices.Concat(ones(2), x.Shape[2:]))
		ungrouped := c.with(slices.DeleteFunc(slices.Clone(c.attributes), func(a attribute) bool { return a.name == "group" }))
		return ungrouped.convolve(inside, c.reduce(opr.ReduceSum, weight, []int{1}), nil, graph.Encoding{})
	})
}

// namesOnlyCast returns the tensors that nothing reads but casts to float32.
func namesOnlyCast(nodes []*node, outputs []string) map[string]bool {
	only := map[string]bool{}
	walk(append(slices.Clip(nodes), &node{inputs: outputs}), func(n *node) {
		to, _ := n.attribute("to")
		for _, name := range n.reads() {
			soFar, seen := only[name]
			only[name] = (soFar || !seen) && n.op == "Cast" && slices.Equal(to.ints, []int{int(typeFloat)})
		}
		for _, a := range n.attributes {
			for i := 0; a.graph != nil && i < len(a.graph.outputs); i++ {
				only[a.graph.outputs[i].name] = false
			}
		}
	})
	return only
}

// matMulNBits widens its weights, which are N x blocks x bytes, with a scale and perhaps a zero point for each block.
func matMulNBits(c *call) *value {
	depth, columns, bits, block := c.intAttr("K", 0), c.intAttr("N", 0), c.intAttr("bits", 4), c.intAttr("block_size", 0)
	if depth < 1 || columns < 1 || block < 1 || bits != 2 && bits != 4 && bits != 8 {
		bail.Errorf("K %d, N %d and block_size %d must be positive, and bits %d must be 2, 4 or 8", depth, columns, block, bits)
	}
	blocks := (depth-1)/block + 1
	// unpack returns so many integers from each of N rows of bytes, low bits first.
	unpack := func(v *value, count int) *value {
		packed, stride := c.fold(v).Data, v.Shape.Size()/columns
		if v.DType != formats.Uint8 || stride < (times(count, bits)+7)/8 {
			bail.Errorf("%q is %v, want %d rows of %d integers of %d bits, as uint8", v.Name, v.Type, columns, count, bits)
		}
		bail.If(c.budget.Take(4 * int64(times(columns, count))))
		levels := make([]float32, columns*count)
		for i := range levels {
			at := i % count * bits
			levels[i] = float32(int(packed[i/count*stride+at/8]) >> (at % 8) & (1<<bits - 1))
		}
		return c.literal(graph.TensorOf(levels, columns, count))
	}
	perBlock := func(v *value) *value { return c.repeatEach(c.reshape(v, columns, blocks), 1, block, depth) }
	levels, zero := unpack(c.input(1), depth), c.scalar(formats.Float32, float64(int(1)<<(bits-1)))
	given := c.optional(3)
	if given != nil && given.DType.IsFloat() {
		zero = perBlock(given)
	} else if given != nil {
		zero = perBlock(unpack(given, blocks))
	}
	weight := c.binary(opr.Mul, c.binary(opr.Sub, levels, zero), perBlock(c.input(2)))
	return c.plus(c.matMul(c.input(0), c.transpose(weight, 1, 0), graph.Encoding{}), c.optional(5))
}
