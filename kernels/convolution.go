package kernels

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// Depthwise convolves each channel with filters of its own. They are [C*Multiplier][height][width].
// With an int8 or uint8 input it is quantized.
type Depthwise struct {
	Input  Tensor
	Window opr.Window
	// Multiplier is the output channels for each input channel. The default is 1.
	Multiplier int
	Filter     Filter
	Output     Output
}

// DepthwiseBackwardData is the gradient of a Depthwise with respect to its input, or a transposed
// depthwise convolution. It takes the gradient of the output, and the forward window and filters.
type DepthwiseBackwardData struct {
	Input  Tensor
	Window opr.Window
	// Multiplier is the input channels for each output channel. The default is 1.
	Multiplier int
	// OutputPad lengthens the result at the bottom and right, to reach the forward input's size.
	OutputPad [2]int
	Filter    Filter
	Output    Output
}

// Convolution is dense or grouped. Its filters are [Channels][C/Groups][height][width].
// With an int8 or uint8 input it is quantized.
type Convolution struct {
	Input  Tensor
	Window opr.Window
	// Channels is the output's. Groups is 1 by default.
	Channels, Groups int
	Filter           Filter
	Output           Output
}

// Filter describes the weights of a quantized convolution. The zero value is int8 with no zero point.
// Other convolutions take float32 weights, and leave it zero.
type Filter struct {
	Unsigned  bool
	ZeroPoint int32
}

// Output describes the end of a convolution.
type Output struct {
	// Format is the input's by default. Any other costs no separate relayout.
	Format formats.Format
	// Post is applied in registers, in order, after the bias.
	Post []PostOp
	// Encoding is that of a quantized convolution's result: int8, uint8, or by default float32.
	// Other convolutions write their input's type, and leave it zero.
	Encoding Encoding
}

// PostOp is an elementwise function, with Alpha and Beta as in [opr.PostOp].
type PostOp struct {
	Mode        opr.Mode
	Alpha, Beta float32
	// Operand is the second operand of a binary mode, such as a residual: the output's shape, or
	// that with extents of 1. Each is one more input of a run, in order.
	Operand Tensor
}

// Weights holds a convolution's constants, which are copied. Other operations take the zero value.
type Weights struct {
	Filter Buffer
	// Bias is optional, with one element for each output channel. It is float32 or, if the
	// convolution is quantized, int32 in units of the input's scale times the filter's.
	Bias Buffer
	// Scales are those of quantized filters: one, or one for each output channel.
	Scales []float32
}

func (w *Weights) wantNone() error {
	if w != nil && len(w.Filter.data)+len(w.Bias.data)+len(w.Scales) > 0 {
		return errors.New("only a convolution takes weights")
	}
	return nil
}

func (d Depthwise) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	channels := d.Input.Shape[formats.C]
	if d.Multiplier < 0 || d.Multiplier > math.MaxInt32/max(channels, 1) {
		return nil, nil, "", fmt.Errorf("the multiplier %d is out of range", d.Multiplier)
	}
	return Convolution{d.Input, d.Window, channels * max(d.Multiplier, 1), channels, d.Filter, d.Output}.operator(w)
}

func (d DepthwiseBackwardData) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	channels, multiplier := d.Input.Shape[formats.C], cmp.Or(d.Multiplier, 1)
	if multiplier < 0 || channels%multiplier != 0 {
		return nil, nil, "", fmt.Errorf("the multiplier %d does not divide %d channels", multiplier, channels)
	}
	c := Convolution{d.Input, d.Window, channels / multiplier, channels / multiplier, d.Filter, d.Output}
	conv, inputs, err := c.common(w, channels, 1)
	return opr.ConvolutionBackwardData{Conv: conv, OutputPad: d.OutputPad}, inputs, d.Output.Format, err
}

func (c Convolution) operator(w *Weights) (graph.Op, []Tensor, formats.Format, error) {
	c.Groups = cmp.Or(c.Groups, 1)
	channels := c.Input.Shape[formats.C]
	if c.Groups < 0 || channels%c.Groups != 0 {
		return nil, nil, "", fmt.Errorf("%d groups do not divide %d input channels", c.Groups, channels)
	}
	conv, inputs, err := c.common(w, c.Channels, c.Input.Shape[formats.C]/c.Groups)
	return opr.ConvBias{Conv: conv}, inputs, c.Output.Format, err
}

// common returns the attributes and the inputs, given the first two extents of the filters.
func (c Convolution) common(w *Weights, major, minor int) (conv opr.Conv, inputs []Tensor, err error) {
	if err := c.Input.check(); err != nil {
		return conv, nil, fmt.Errorf("input 0: %w", err)
	}
	conv, inputs = opr.Conv{Window: c.Window, Groups: c.Groups, Output: c.Output.Encoding}, []Tensor{c.Input}
	for _, p := range c.Output.Post {
		post := opr.PostOp{Mode: p.Mode, Alpha: p.Alpha, Beta: p.Beta}
		if p.Operand != (Tensor{}) {
			post.Input, inputs = len(inputs), append(inputs, p.Operand)
		}
		conv.Post = append(conv.Post, post)
	}
	conv.Filter, err = c.filter(w, Tensor{Shape: [4]int{major, minor, c.Window.Kernel[0], c.Window.Kernel[1]}})
	return conv, inputs, err
}

func (c Convolution) filter(w *Weights, filter Tensor) (f opr.Filter, err error) {
	bias := graph.Float32(c.Channels)
	if c.Input.IsQuantized() {
		filter.DType, bias.DType = formats.Int8, formats.Int32
		if c.Filter.Unsigned {
			filter.DType = formats.Uint8
		}
		f.WeightScale, f.WeightZero = graph.TensorOf([]float32{1}, 1), graph.TensorOf([]int32{c.Filter.ZeroPoint}, 1)
	} else if c.Filter != (Filter{}) || w != nil && len(w.Scales) > 0 {
		return f, fmt.Errorf("the input is %v, so the filters cannot be quantized", c.Input.Encoding)
	}
	if err := filter.check(); err != nil {
		return f, fmt.Errorf("filters: %w", err)
	}
	if w == nil { // nothing reads them
		f.Weight = graph.NewTensor(filter.typ())
		return f, nil
	}
	if f.Weight, err = copyOf(w.Filter, filter.typ()); err != nil {
		return f, fmt.Errorf("filters: %w", err)
	}
	if len(w.Bias.data) > 0 {
		if f.Bias, err = copyOf(w.Bias, bias); err != nil {
			return f, fmt.Errorf("bias: %w", err)
		}
	}
	if c.Input.IsQuantized() {
		f.WeightScale = graph.TensorOf(slices.Clone(w.Scales), len(w.Scales))
	}
	return f, nil
}

func copyOf(b Buffer, t graph.Type) (*graph.Tensor, error) {
	if err := b.holds(t.DType, t.Bytes()); err != nil {
		return nil, err
	}
	tensor := graph.NewTensor(t)
	copy(tensor.Data, b.data)
	return tensor, nil
}
