package export

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/axes"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

// windowLists holds a window as ONNX does, with an entry for each axis after the channels.
type windowLists struct{ kernel, strides, dilations, before, after []int }

func listsOf(w opr.Window) (l windowLists) {
	for _, s := range w.Slides() {
		l.kernel, l.strides, l.dilations = append(l.kernel, s.Kernel), append(l.strides, s.Stride), append(l.dilations, s.Dilation)
		l.before, l.after = append(l.before, s.Pad[0]), append(l.after, s.Pad[1])
	}
	return l
}

func (l windowLists) attrs(more ...attribute) []attribute {
	return append(more, intsAttr("kernel_shape", l.kernel...), intsAttr("strides", l.strides...), intsAttr("pads", slices.Concat(l.before, l.after)...))
}

func convAttrs(conv opr.Conv, more ...attribute) []attribute {
	l := listsOf(conv.Window)
	return l.attrs(append(more, intsAttr("dilations", l.dilations...), intAttr("group", conv.Groups))...)
}

func (c *call) convolution(conv opr.Conv) *tensor {
	if c.opset < 13 && c.order.IsRowMajor() && c.isQLinear(conv) && !extent.AnyOpen(conv.Pad[:]...) {
		return c.qLinear(conv)
	}
	if c.order.IsRowMajor() {
		weight := c.dequantizeWeight(c.weight(conv.Weight, c.weightFormat), conv, 0)
		x, l := c.real(0), listsOf(conv.Window)
		if extent.AnyOpen(slices.Concat(l.before, l.after)...) {
			x, conv.Pad, conv.Depth.Pad = c.pad(x, append([]int{0, 0}, l.before...), append([]int{0, 0}, l.after...), 0), [4]int{}, [2]int{}
		}
		y := c.shaped("Conv", c.shape(), slices.Concat(list(x, weight), c.bias(conv)), convAttrs(conv)...)
		return c.store(c.chain(y, conv.Post))
	}
	// Pointwise, with the channels last.
	shape := conv.Weight.Shape
	matrix := &graph.Tensor{Type: conv.Weight.Reshaped(shape[1], shape[0]), Data: conv.Weight.To("HWIO").Data}
	y := c.shaped("MatMul", c.shape(), list(c.real(0), c.dequantizeWeight(c.weight(matrix, ""), conv, 1)))
	for _, bias := range c.bias(conv) {
		y = c.binary("Add", y, bias)
	}
	return c.store(c.chain(y, opr.Elemwise{Steps: conv.Post}.Permuted(c.order).(opr.Elemwise).Steps))
}

// isQLinear reports whether runtimes have conv as a QLinearConv. Before opset 13 that is the only
// way to keep it on integers, since nothing else takes a scale for each channel.
func (c *call) isQLinear(conv opr.Conv) bool {
	in, out := c.types[0], c.outs[0]
	return conv.WeightScale != nil && len(conv.Post) == 0 && in.DType.IsByte() && out.IsQuantized() && out.DType == in.DType &&
		(in.DType == formats.Uint8 || conv.Weight.DType == formats.Int8) && (conv.WeightZero == nil || len(slices.Compact(conv.WeightZero.Float64s())) == 1)
}

func (c *call) qLinear(conv opr.Conv) *tensor {
	weight := c.weight(conv.Weight, c.weightFormat)
	in := slices.Concat(c.in[:1], c.encoding(c.types[0].Encoding), c.weightEncoding(weight, conv), c.encoding(c.outs[0].Encoding))
	if conv.Bias != nil {
		in = append(in, c.reshape(c.weight(conv.Bias, ""), conv.Bias.Shape.Size()))
	}
	return c.shaped("QLinearConv", c.shape(), in, convAttrs(conv)...)
}

// dequantizeWeight returns the numbers of a weight whose output channels lie along that axis.
func (c *call) dequantizeWeight(weight *tensor, conv opr.Conv, axis int) *tensor {
	if conv.WeightScale == nil {
		return weight
	}
	return c.dequantize(c.weightEncoding(weight, conv), axis)
}

// weightEncoding returns a weight with its scales and its zero points.
func (c *call) weightEncoding(weight *tensor, conv opr.Conv) []*tensor {
	scales := c.perChannel(c.weight(conv.WeightScale, ""), conv)
	zeros := c.perChannel(c.number(weight.dtype, 0), conv)
	if conv.WeightZero != nil {
		zeros = c.perChannel(c.cast(c.weight(conv.WeightZero, ""), weight.dtype), conv)
	}
	return list(weight, scales, zeros)
}

// dequantize takes integers, their scales and perhaps their zero points, which may be vectors along an axis.
func (s *scope) dequantize(in []*tensor, axis int) *tensor {
	if len(in[1].shape) == 0 {
		return s.emit("DequantizeLinear", float32Type, in[0].shape, in)
	}
	if s.opset >= 13 {
		return s.emit("DequantizeLinear", float32Type, in[0].shape, in, intAttr("axis", axis))
	}
	x, rank := s.cast(in[0], float32Type), len(in[0].shape)
	for _, zeros := range in[2:] {
		x = s.binary("Sub", x, s.along(s.cast(zeros, float32Type), axis, rank))
	}
	return s.binary("Mul", x, s.along(in[1], axis, rank))
}

// perChannel returns a scale or a zero point as a scalar, or as a vector if either of the two is one.
func (c *call) perChannel(x *tensor, conv opr.Conv) *tensor {
	count := conv.WeightScale.Shape.Size()
	if conv.WeightZero != nil {
		count = max(count, conv.WeightZero.Shape.Size())
	}
	switch {
	case count == 1:
		return c.reshape(x)
	case slices.Equal(x.shape, []int{count}):
		return x
	default:
		return c.shaped("Expand", []int{count}, list(x, c.ints(count)))
	}
}

// bias returns the convolution's in float32, if it has one.
func (c *call) bias(conv opr.Conv) []*tensor {
	if conv.Bias == nil {
		return nil
	}
	bias := c.weight(conv.Bias, "")
	bias = c.reshape(bias, conv.Bias.Shape.Size())
	if conv.WeightScale == nil {
		return list(bias)
	}
	scales := slices.Clone(graph.Elements[float32](conv.WeightScale))
	for i := range scales {
		scales[i] *= c.types[0].Scale
	}
	shape := []int{len(scales)}
	if len(scales) == 1 {
		shape = nil
	}
	return list(c.dequantize(list(bias, c.literal(graph.TensorOf(scales, shape...))), 0))
}

func (c *call) transposedConvolution(op opr.ConvolutionBackwardData) *tensor {
	conv, shape := op.Conv, slices.Clone(c.shape())
	weight := c.weight(conv.Weight, swapChannels(c.weightFormat))
	whole, g := weight.shape, conv.Groups
	if conv.WeightScale != nil && g > 1 {
		// A scale is for one output channel, and those lie along two axes.
		grouped := c.transpose(c.reshape(weight, g, whole[0]/g, whole[1], formats.Shape(whole[2:]).Size()), axes.Order{0, 2, 1, 3})
		flat := c.dequantizeWeight(c.reshape(grouped, g*whole[1], grouped.shape[2], grouped.shape[3]), conv, 0)
		weight = c.reshape(c.transpose(c.reshape(flat, grouped.shape...), axes.Order{0, 2, 1, 3}), whole...)
	} else {
		weight = c.dequantizeWeight(weight, conv, 1)
	}
	// What ONNX cannot add to the result, as a negative pad or as output padding of a stride or more, a Pad does.
	before, after, slides := make([]int, len(shape)), make([]int, len(shape)), conv.Slides()
	outputPad := append(make([]int, len(slides)-2), op.OutputPad[:]...)
	for i, s := range slides {
		wantFixed(s.Pad[0], s.Pad[1], outputPad[i])
		crop := s.Pad[1] - outputPad[i]
		slides[i].Pad, outputPad[i] = [2]int{max(s.Pad[0], 0), max(crop, 0)}, min(max(-crop, 0), s.Stride-1)
		before[formats.H+i], after[formats.H+i] = max(-s.Pad[0], 0), max(-crop, 0)-outputPad[i]
		shape[formats.H+i] = extent.Sub(shape[formats.H+i], before[formats.H+i]+after[formats.H+i])
	}
	conv.Window = opr.WindowOf(slides...)
	attributes, in := convAttrs(conv, intsAttr("output_padding", outputPad...)), list(c.real(0), weight)
	if slices.Equal(shape, c.shape()) {
		return c.store(c.chain(c.shaped("ConvTranspose", shape, append(in, c.bias(conv)...), attributes...), conv.Post))
	}
	y := c.pad(c.shaped("ConvTranspose", shape, in, attributes...), before, after, 0)
	for _, bias := range c.bias(conv) {
		y = c.binary("Add", y, c.along(bias, formats.C, len(shape)))
	}
	return c.store(c.chain(y, conv.Post))
}

func (c *call) pooling(op opr.Pooling) *tensor {
	x, averages := c.real(0), op.Mode == opr.AveragePool
	switch {
	case op.Global && c.order.IsRowMajor():
		return c.store(c.shaped(map[bool]string{true: "GlobalAveragePool", false: "GlobalMaxPool"}[averages], c.shape(), list(x)))
	case op.Global:
		plane := slices.Sorted(slices.Values(c.order.To(axes.Order{formats.H, formats.W})))
		return c.store(c.collapse(map[bool]string{true: "ReduceMean", false: "ReduceMax"}[averages], x, plane))
	}
	// Runtimes differ on the last window of ceil_mode, so its overhang is written as padding.
	w, tooWide := listsOf(op.Window), false
	var attributes []attribute
	byMode := op.Ceil && averages && extent.AnyOpen(x.shape[formats.H:]...) // no table can correct an open average
	if byMode {
		attributes = append(attributes, flagAttr("ceil_mode", true))
	}
	for i, size := range x.shape[formats.H:] {
		reach := extent.Add(extent.Mul(extent.Sub(c.shape()[formats.H+i], 1), w.strides[i]), (w.kernel[i]-1)*w.dilations[i]+1)
		if op.Ceil && !byMode {
			w.after[i] = extent.Max(extent.Sub(reach, extent.Add(size, w.before[i])), 0)
		}
		tooWide = tooWide || !extent.Above(w.kernel[i], w.before[i]) || !extent.Above(w.kernel[i], w.after[i]) || extent.AnyOpen(w.before[i], w.after[i])
	}
	if slices.Max(w.dilations) > 1 {
		attributes = append(attributes, intsAttr("dilations", w.dilations...))
		if averages {
			c.needs(19, "a dilated average")
		}
	}
	// They also want a pad to be smaller than the kernel, and count either all of it or none.
	explicit := tooWide || averages && op.CountPad && !slices.Equal(w.after, listsOf(op.Window).after)
	if explicit {
		x = c.pad(x, append([]int{0, 0}, w.before...), append([]int{0, 0}, w.after...), map[bool]float64{false: math.Inf(-1)}[averages])
		clear(w.before)
		clear(w.after)
	}
	if !averages {
		return c.store(c.shaped("MaxPool", c.shape(), list(x), w.attrs(attributes...)...))
	}
	y := c.shaped("AveragePool", c.shape(), list(x), w.attrs(append(attributes, flagAttr("count_include_pad", op.CountPad))...)...)
	if explicit {
		y = c.binary("Mul", y, c.literal(averageCorrection(op, c.types[0].Shape, c.shape())))
	}
	return c.store(y)
}

// averageCorrection returns, for each window, all its taps over those that count.
func averageCorrection(op opr.Pooling, in, out formats.Shape) *graph.Tensor {
	wantFixed(in[formats.H:]...)
	slides := op.Slides()
	counted := func(i, position int) (count int) {
		s, low, high := slides[i], 0, in[formats.H+i]
		if op.CountPad {
			low, high = -s.Pad[0], high+s.Pad[1]
		}
		for tap := range s.Kernel {
			at := position*s.Stride - s.Pad[0] + tap*s.Dilation
			if at >= low && at < high {
				count++
			}
		}
		return count
	}
	factors := make([]float32, out[formats.H:].Size())
	for position, index := range out[formats.H:].Indices() {
		taps, count := 1, 1
		for i, s := range slides {
			taps, count = taps*s.Kernel, count*counted(i, index[i])
		}
		factors[position] = float32(taps) / float32(max(count, 1))
	}
	return graph.TensorOf(factors, out[formats.H:]...)
}
