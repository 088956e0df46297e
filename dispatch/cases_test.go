package dispatch

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// draw makes one operator and its inputs at random.
type draw struct {
	*rand.Rand
	quantized bool
	// thin gives half of all axes an extent of 1 or 2, which a stride then brings to 1.
	thin bool
	// halves gives half of all float tensors float16.
	halves bool
	// more is added to the extents that a model may leave open, and changes no other draw.
	more   int
	inputs []*graph.Tensor
}

// cases holds a maker for each kind of work. It may return an operator that does not fit its inputs.
var cases = map[string]func(d *draw) graph.Op{
	"pointwise": func(d *draw) graph.Op {
		return d.conv(opr.Square(1, oneOf(d, 1, 1, 2), 0), 1, d.channels(), d.channels())
	},
	"deep": func(d *draw) graph.Op {
		d.quantized, d.halves = false, false
		if d.coin() {
			return d.conv(oneOf(d, opr.Square(3, 1, 1), opr.Square(3, 2, 1), opr.Square(2, 2, 0), opr.Window{Kernel: [2]int{3, 1}, Stride: [2]int{1, 1}, Dilation: [2]int{2, 1}}), 1, oneOf(d, 16, 32, 48), oneOf(d, 16, 24, 50))
		}
		c := d.conv(opr.Square(1, oneOf(d, 1, 1, 2), d.IntN(4)/3), 1, oneOf(d, 16, 17, 34, 47, 48, 83, 400), oneOf(d, 16, 40, 64, 100))
		if d.coin() {
			c.Weight = c.Weight.To(opr.InputMajor)
		}
		return c
	},
	"strided column": func(d *draw) graph.Op {
		w := oneOf(d, opr.Square(1, 2, 0), opr.Window{Kernel: [2]int{3, 1}, Stride: [2]int{1, 3}, Dilation: [2]int{1, 1}})
		groups, inputs := 1+d.IntN(2), oneOf(d, 2, 5, 8)
		d.input(d.encoding(), 1, groups*inputs, 6, 2)
		return opr.ConvBias{Conv: d.filter(w, groups, 3*groups, 3*groups, inputs)}
	},
	"direct": func(d *draw) graph.Op { return d.conv(d.window(), 1, oneOf(d, 1, 3, 4, 9, 17), d.channels()) },
	"3x3": func(d *draw) graph.Op {
		return d.conv(opr.Square(3, 1, d.IntN(3)), 1, oneOf(d, 3, 8, 17), d.channels())
	},
	"winograd": func(d *draw) graph.Op {
		var w opr.Window
		for i := range 2 {
			w.Kernel[i], w.Stride[i], w.Dilation[i] = oneOf(d, 1, 2, 3, 3, 4, 5, 7), 1+d.IntN(2), 1
			w.Pad[i], w.Pad[i+2] = d.IntN(w.Kernel[i]), w.Kernel[i]/2
		}
		d.quantized = false
		return d.conv(w, 1, oneOf(d, 3, 8, 17), d.channels())
	},
	"attention": (*draw).attention,
	"table": func(d *draw) graph.Op {
		d.quantized = true
		d.image(d.channels())
		return opr.ElemwiseMultiType{Elemwise: opr.ElemwiseOf(oneOf(d, opr.Tanh, opr.Sigmoid)), Output: d.encoding()}
	},
	"grouped": func(d *draw) graph.Op {
		return d.conv(d.window(), 2+d.IntN(5), oneOf(d, 2, 3, 4, 8), oneOf(d, 1, 3, 4, 8, 16))
	},
	"depthwise": func(d *draw) graph.Op {
		return opr.Depthwise(d.conv(d.window(), d.channels(), 1, oneOf(d, 1, 1, 1, 2, 3)))
	},
	"depthwise 3x3": func(d *draw) graph.Op {
		return opr.Depthwise(d.conv(opr.Square(3, 1+d.IntN(2), 1), d.channels(), 1, 1))
	},
	"backward": func(d *draw) graph.Op { return d.backward(oneOf(d, 1, 1, 2), oneOf(d, 1, 3, 9), oneOf(d, 1, 5, 17)) },
	"backward head": func(d *draw) graph.Op {
		inputs, outputs := d.channels(), 1+d.IntN(2)
		d.image(inputs)
		b := opr.ConvolutionBackwardData{Conv: d.filter(opr.Square(2, 2, 0), 1, outputs, inputs, outputs)}
		b.Post = []opr.PostOp{opr.Activation(opr.HardSwish)}
		return b
	},
	"backward depthwise": func(d *draw) graph.Op { return d.backward(d.channels(), 1, oneOf(d, 1, 1, 2)) },
	"wide":               (*draw).wide,
	"volume":             (*draw).overVolume,
	"volume 3x3": func(d *draw) graph.Op {
		w := opr.Cube(3, oneOf(d, 1, 1, 2), 1)
		w.Depth = oneOf(d, w.Depth, w.Depth, opr.Slide{Kernel: 1, Stride: 1, Dilation: 1}, d.window().Slides()[0])
		c := opr.ConvBias{Conv: d.filter(w, 1, 17, 17, d.volume(oneOf(d, 5, 16, 32))[1])}
		c.Post = d.epilogue(c)
		return c
	},
	"volume moves": (*draw).volumeMove,
	"many axes":    (*draw).manyAxes,
	"gridsample": func(d *draw) graph.Op {
		shape, points := d.image(d.channels()), []int{oneOf(d, 1, 3), d.extent(), 2}
		if d.IntN(6) == 0 {
			d.inputs, points = nil, []int{2, 2, d.extent(), 3}
			d.input(d.encoding(), append(shape, 3)...)
		}
		d.inputs = append(d.inputs, d.filled(graph.Encoding{}, 1.5, append([]int{shape[0]}, points...)...))
		return opr.GridSample{Mode: oneOf(d, opr.Linear, opr.Linear, opr.Nearest, opr.Cubic), Border: d.border(), AlignCorners: d.coin()}
	},
	"recurrent": (*draw).recurrent,
	"rescaling": (*draw).rescaling,
	"pool": func(d *draw) graph.Op {
		d.image(d.channels())
		p := opr.Pooling{Mode: oneOf(d, opr.MaxPool, opr.AveragePool), Global: d.IntN(3) == 0, Output: d.encoding()}
		if !p.Global {
			p.Window, p.CountPad, p.Ceil = d.window(), d.coin(), d.coin()
		}
		return p
	},
	"elemwise": (*draw).elemwise,
	"convert": func(d *draw) graph.Op {
		d.image(d.channels())
		d.quantized = d.coin()
		return opr.TypeCvt{Output: oneOf(d, d.encoding(), d.encoding(), graph.Encoding{DType: formats.Float16})}
	},
	"relayout": func(d *draw) graph.Op {
		d.image(d.channels())
		return opr.Relayout{}
	},
	"transpose": func(d *draw) graph.Op { return opr.Transpose{Perm: d.Perm(len(d.tensor()))} },
	"concat": func(d *draw) graph.Op {
		shape := d.tensor()
		axis := d.IntN(len(shape))
		for range oneOf(d, 1, 2, 9) {
			shape = slices.Clone(shape)
			shape[axis] = oneOf(d, 1, 3, 8, 16)
			d.input(d.inputs[0].Encoding, shape...)
		}
		return opr.Concat{Axis: axis}
	},
	"shuffle": func(d *draw) graph.Op {
		shape := d.image(d.channels())
		d.input(d.inputs[0].Encoding, shape...)
		channels := make([]int, d.channels())
		for i, run := 0, oneOf(d, 1, 5, 20); i < len(channels); i++ {
			channels[i] = d.IntN(2*shape[1]+1) - 1
			if i%run != 0 {
				channels[i] = (channels[i-1] + 1) % (2 * shape[1])
			}
		}
		return opr.Shuffle{Channels: channels}
	},
	"slice": func(d *draw) graph.Op {
		var s opr.Slice
		for _, extent := range d.tensor() {
			start, step := d.IntN(extent/2+1), oneOf(d, 1, 1, 2, 3)
			size := (extent - start + step - 1) / step
			if d.IntN(5) == 0 {
				start, step = start+(size-1)*step, -step
			}
			s.Start, s.Step, s.Size = append(s.Start, start), append(s.Step, step), append(s.Size, size)
		}
		return s
	},
	"pad": func(d *draw) graph.Op {
		p := opr.Pad{Border: d.border(), BorderValue: 0.5}
		for range d.tensor() {
			p.Before, p.After = append(p.Before, oneOf(d, 0, 0, 1, 3)), append(p.After, oneOf(d, 0, 0, -1, 2))
		}
		return p
	},
	"resize": func(d *draw) graph.Op {
		size := slices.Clone(d.image(d.channels()))
		for _, axis := range oneOf(d, []int{2, 3}, []int{2, 3}, []int{1, 2}) {
			size[axis] = oneOf(d, 2*size[axis], 3*size[axis], 1+d.IntN(20))
		}
		mode, coordinates := oneOf(d, opr.Linear, opr.Nearest), oneOf(d, opr.HalfPixel, opr.AlignCorners, opr.Asymmetric)
		return opr.Resize{Mode: mode, Coordinates: coordinates, Size: size, Post: d.chain(size, 2), Output: d.encoding()}
	},
	"warp": func(d *draw) graph.Op {
		images := d.image(d.channels())[0]
		jitter := func(spread float32) float32 { return spread * (d.Float32() - 0.5) }
		var matrices []float32
		var index []int32
		for range images {
			matrices = append(matrices, 1+jitter(1), jitter(1), jitter(9), jitter(1), 1+jitter(1), jitter(9), jitter(0.02), jitter(0.02), 1)
			index = append(index, d.Int32N(int32(images)))
		}
		d.inputs = append(d.inputs, graph.TensorOf(matrices, images, 3, 3))
		if d.coin() {
			d.inputs = append(d.inputs, graph.TensorOf(index, images))
		}
		return opr.WarpPerspective{Size: [2]int{d.extent(), d.extent()}, Border: d.border(), BorderValue: -1.5, Output: d.encoding()}
	},
	"reduce": func(d *draw) graph.Op {
		mode := oneOf(d, opr.ReduceSum, opr.ReduceMean, opr.ReduceMax, opr.ReduceMin, opr.ArgMax, opr.ArgMin)
		return opr.Reduce{Mode: mode, Axes: d.axes(d.tensor()), Last: d.coin()}
	},
	"softmax": func(d *draw) graph.Op { return opr.Softmax{Axis: d.IntN(len(d.tensor())), Log: d.coin()} },
	"normalize": func(d *draw) graph.Op {
		shape := d.tensor()
		return opr.Normalize{Axes: d.axes(shape), Epsilon: 0.01, Post: d.chain(shape, 2)}
	},
	"matmul": func(d *draw) graph.Op {
		depth := d.channels()
		d.input(d.encoding(), append(oneOf(d, nil, []int{2}, []int{2, 3}), d.extent(), depth)...)
		d.input(d.encoding(), append(oneOf(d, nil, []int{1}, []int{2, 1}), depth, d.channels())...)
		return opr.MatMul{}
	},
}

func oneOf[T any](d *draw, options ...T) T { return options[d.IntN(len(options))] }

func (d *draw) coin() bool { return d.IntN(2) == 0 }

// channels lies around the edge of a vector, a block or a tile, and extent around that of a tile.
func (d *draw) channels() int { return d.around(2, 4, 8, 16, 24, 32, 48, 64) }
func (d *draw) extent() int   { return d.around(2, 4, 6, 8, 12, 14, 28) + d.more }

func (d *draw) around(edges ...int) int {
	if d.thin && d.coin() {
		return oneOf(d, 1, 1, 2)
	}
	return oneOf(d, edges...) + d.IntN(3) - 1
}

func (d *draw) border() opr.Border {
	return oneOf(d, opr.BorderReplicate, opr.BorderReflect, opr.BorderReflect101, opr.BorderWrap, opr.BorderConstant)
}

func (d *draw) axes(shape []int) []int { return d.Perm(len(shape))[:1+d.IntN(min(len(shape), 2))] }

func (d *draw) encoding() graph.Encoding {
	switch {
	case !d.quantized && d.halves && d.coin():
		return graph.Encoding{DType: formats.Float16}
	case !d.quantized:
		return graph.Encoding{}
	case d.coin():
		return graph.Encoding{DType: formats.Int8, Scale: 0.01 + d.Float32()/50, ZeroPoint: oneOf[int32](d, 0, -128, 9)}
	default:
		return graph.Encoding{DType: formats.Uint8, Scale: 0.01 + d.Float32()/50, ZeroPoint: oneOf[int32](d, 0, 128, 201)}
	}
}

func (d *draw) filled(e graph.Encoding, spread float64, shape ...int) *graph.Tensor {
	t := graph.NewTensor(graph.Type{Encoding: e, Shape: shape})
	low, high := -spread, spread
	if e.DType.IsByte() {
		low, high = e.DType.Range()
	}
	values := make([]float64, t.Shape.Size())
	own := rand.New(rand.NewPCG(d.Uint64(), 0))
	for i := range values {
		values[i] = low + 1.01*(high-low)*own.Float64()
	}
	t.SetFloat64s(values)
	return t
}

func (d *draw) input(e graph.Encoding, shape ...int) []int {
	d.inputs = append(d.inputs, d.filled(e, 2, shape...))
	return shape
}

func (d *draw) image(channels int) []int {
	return d.input(d.encoding(), oneOf(d, 1, 1, 1, 2), channels, oneOf(d, 1, 2, 5, 9)+d.more%7, d.extent())
}

// tensor adds an input of any rank, though most often an image.
func (d *draw) tensor() []int {
	shape := make([]int, oneOf(d, 1, 2, 3, 4, 4, 4, 4, 5, 6))
	if len(shape) == 4 {
		return d.image(d.channels())
	}
	for i := range shape {
		shape[i] = 1 + d.IntN(60/len(shape)/len(shape)+2)
	}
	shape[d.IntN(len(shape))] = d.channels() + d.more
	return d.input(d.encoding(), shape...)
}

func (d *draw) window() (w opr.Window) {
	for i := range 2 {
		w.Kernel[i], w.Stride[i], w.Dilation[i] = oneOf(d, 1, 2, 3, 3, 5, 9), oneOf(d, 1, 1, 2, 3), oneOf(d, 1, 1, 2)
		w.Pad[i], w.Pad[i+2] = d.IntN(w.Kernel[i]+1), d.IntN(w.Kernel[i]+1)
	}
	return w
}

// wide slides a window of more taps than a routine unrolls, or a transposed one of more phases.
func (d *draw) wide() graph.Op {
	w, axis := opr.Square(1, 1, 0), min(d.IntN(4), 1)
	w.Kernel[axis], w.Stride[axis], w.Dilation[axis] = oneOf(d, 33, 47, 80), oneOf(d, 1, 1, 2, 11), oneOf(d, 1, 1, 2)
	w.Kernel[1-axis] = oneOf(d, 1, 1, 2)
	w.Pad[axis], w.Pad[axis+2] = oneOf(d, 0, w.Kernel[axis]/2, w.Kernel[axis]-1), w.Kernel[axis]*w.Dilation[axis]/2
	groups, inputs, outputs := oneOf(d, 1, 1, 2), oneOf(d, 1, 3, 16), oneOf(d, 1, 7, 16)
	if d.coin() {
		groups, inputs, outputs = d.around(4, 16), 1, oneOf(d, 1, 1, 2)
	}
	shape := []int{oneOf(d, 1, 1, 2), groups * inputs, 2, 2}
	shape[2+axis] = oneOf(d, 3, 20, 50) + d.more
	d.input(d.encoding(), shape...)
	switch d.IntN(4) {
	case 0:
		return opr.Pooling{Mode: oneOf(d, opr.MaxPool, opr.AveragePool), Window: w, CountPad: d.coin(), Ceil: d.coin(), Output: d.encoding()}
	case 1:
		b := opr.ConvolutionBackwardData{Conv: d.filter(w, groups, groups*outputs, groups*inputs, outputs)}
		b.Post = d.epilogue(b)
		return b
	}
	c := opr.ConvBias{Conv: d.filter(w, groups, groups*outputs, groups*outputs, inputs)}
	c.Post = d.epilogue(c)
	return c
}

func (d *draw) volume(channels int) []int {
	return d.input(d.encoding(), oneOf(d, 1, 1, 2), channels, oneOf(d, 1, 2, 3, 7), oneOf(d, 1, 2, 5), d.around(2, 4, 6)+d.more)
}

// overVolume slides a window of three axes, which may leave some alone.
func (d *draw) overVolume() graph.Op {
	slides, still := append(d.window().Slides(), d.window().Slides()[0]), opr.Slide{Kernel: 1, Stride: 1, Dilation: 1}
	for _, i := range oneOf(d, nil, nil, []int{0}, []int{1, 2}, []int{0, 1, 2}) {
		slides[i] = still
	}
	w, groups, inputs, outputs := opr.WindowOf(slides...), oneOf(d, 1, 1, 2), oneOf(d, 1, 3, 8), oneOf(d, 1, 5, 16)
	if d.coin() {
		groups, inputs, outputs = d.around(4, 16), 1, oneOf(d, 1, 1, 2)
	}
	d.volume(groups * inputs)
	switch d.IntN(7) {
	case 0:
		return opr.Pooling{Mode: oneOf(d, opr.MaxPool, opr.AveragePool), Global: true, Output: d.encoding()}
	case 1, 2:
		return opr.Pooling{Mode: oneOf(d, opr.MaxPool, opr.AveragePool), Window: w, CountPad: d.coin(), Ceil: d.coin(), Output: d.encoding()}
	case 3, 4:
		w.Stride[1] = oneOf(d, w.Stride[1], w.Stride[1], 9)
		b := opr.ConvolutionBackwardData{Conv: d.filter(w, groups, groups*outputs, groups*inputs, outputs), OutputPad: [2]int{d.IntN(2), d.IntN(2)}}
		b.Post = d.epilogue(b)
		return b
	}
	c := opr.ConvBias{Conv: d.filter(w, groups, groups*outputs, groups*outputs, inputs)}
	c.Post = d.epilogue(c)
	return c
}

// volumeMove resizes, pads or normalizes a volume.
func (d *draw) volumeMove() graph.Op {
	size := slices.Clone(d.volume(d.channels()))
	switch d.IntN(4) {
	case 0:
		return opr.Pad{Before: []int{0, d.IntN(2), 1, 0, 2}, After: []int{0, 0, 2, 1, 0}, Border: d.border()}
	case 1:
		return opr.Normalize{Axes: oneOf(d, []int{2, 3, 4}, []int{1}), Epsilon: 0.01, Post: d.chain(size, 2)}
	}
	for _, axis := range oneOf(d, []int{2}, []int{3, 4}, []int{2, 3, 4}) {
		size[axis] = oneOf(d, 2*size[axis], 1+d.IntN(9))
	}
	return opr.Resize{Mode: oneOf(d, opr.Linear, opr.Nearest), Coordinates: opr.HalfPixel, Size: size, Post: d.chain(size, 2), Output: d.encoding()}
}

// manyAxes broadcasts or reduces along every other axis, so that none can be merged.
func (d *draw) manyAxes() graph.Op {
	shape, other, axes := make([]int, 5+d.IntN(2)), []int{}, []int{}
	for axis := range shape {
		shape[axis] = 2 + d.IntN(3)
		other = append(other, shape[axis])
		if axis%2 == 0 {
			other[axis], axes = 1, append(axes, axis)
		}
	}
	d.quantized, d.halves = false, false
	d.input(d.encoding(), shape...)
	switch d.IntN(5) {
	case 0:
		return opr.Reduce{Mode: oneOf(d, opr.ReduceMean, opr.ReduceMax, opr.ReduceProd), Axes: axes}
	case 1:
		return opr.Normalize{Axes: axes, Epsilon: 0.01, Post: d.chain(shape, 2)}
	case 2:
		d.input(d.encoding(), append(other[:len(other)-2], shape[len(shape)-1], d.channels())...)
		return opr.MatMul{}
	}
	d.input(d.encoding(), other...)
	return oneOf[graph.Op](d, opr.ElemwiseOf(opr.Sub), opr.Compare{Mode: opr.Less})
}

// conv takes the channels of one group.
func (d *draw) conv(w opr.Window, groups, inputs, outputs int) opr.ConvBias {
	d.image(groups * inputs)
	c := opr.ConvBias{Conv: d.filter(w, groups, groups*outputs, groups*outputs, inputs)}
	c.Post = d.epilogue(c)
	return c
}

func (d *draw) backward(groups, inputs, outputs int) graph.Op {
	d.image(groups * inputs)
	b := opr.ConvolutionBackwardData{Conv: d.filter(d.window(), groups, groups*outputs, groups*inputs, outputs), OutputPad: [2]int{d.IntN(2), d.IntN(3)}}
	b.Post = d.epilogue(b)
	return b
}

func (d *draw) filter(w opr.Window, groups, channels, major, minor int) opr.Conv {
	c, shape := opr.Conv{Window: w, Groups: groups}, append([]int{major, minor}, w.Taps()...)
	if !d.quantized {
		c.Weight, c.Bias = d.filled(graph.Encoding{}, 0.3, shape...), oneOf(d, nil, d.filled(graph.Encoding{}, 1, channels))
		return c
	}
	integers := graph.Encoding{DType: formats.Int32}
	c.Weight = d.filled(graph.Encoding{DType: oneOf(d, formats.Int8, formats.Int8, formats.Uint8)}, 0, shape...)
	c.Bias, c.Output = d.filled(integers, oneOf(d, 5e3, 5e3, 3e7), channels), oneOf(d, d.encoding(), d.encoding(), graph.Encoding{})
	scales := make([]float32, channels)
	for i := range scales {
		scales[i] = (1 + d.Float32()) / 1000
	}
	c.WeightScale = graph.TensorOf(scales, channels)
	if c.Weight.DType == formats.Uint8 {
		c.WeightZero = graph.TensorOf([]int32{oneOf[int32](d, 128, 3)}, 1)
	}
	return c
}

func (d *draw) epilogue(op graph.Op) []opr.PostOp {
	out, err := op.Infer([]graph.Type{d.inputs[0].Type})
	if err != nil {
		return nil
	}
	return d.chain(out[0].Shape, 3)
}

// exactModes are those that quantized kernels must round as the reference does.
var exactModes = []opr.Mode{opr.ReLU, opr.ReLU6, opr.LeakyReLU, opr.HardSwish, opr.Add, opr.Add, opr.Sub, opr.Mul, opr.PReLU, opr.Max}

// chain returns up to so many steps on a result of that shape, and adds the inputs that they read.
func (d *draw) chain(shape []int, most int) (steps []opr.PostOp) {
	for range d.IntN(most + 1) {
		p := opr.Activation(oneOf(d, exactModes...))
		if !d.quantized && d.IntN(4) == 0 {
			p = opr.Activation(oneOf(d, opr.SiLU, opr.GELU, opr.Softplus))
		}
		if p.Mode.IsBinary() {
			operand := slices.Clone(shape)
			for axis, keep := 0, oneOf(d, 0xff, 0xff, 2, 2, 0, d.Int()); axis < len(operand); axis++ {
				if keep>>axis&1 == 0 {
					operand[axis] = 1
				}
			}
			p.Reverse = d.coin()
			if d.coin() {
				p.Value = d.filled(graph.Encoding{}, 1, operand...)
			} else {
				p.Extend = len(shape) == 4 && slices.Equal(operand, shape) && d.IntN(3) == 0
				if p.Extend {
					operand[1] = 1 + d.IntN(operand[1])
				}
				p.Input = len(d.inputs)
				d.input(d.encoding(), operand...)
			}
		}
		steps = append(steps, p)
	}
	return steps
}

func (d *draw) elemwise() graph.Op {
	shape := d.tensor()
	e := opr.Elemwise{Steps: d.chain(shape, 4)}
	if !d.quantized {
		return e
	}
	if len(d.inputs) == 1 && d.coin() {
		e.Steps = []opr.PostOp{{Mode: opr.Sigmoid}}
		return opr.ElemwiseMultiType{Elemwise: e, Output: d.encoding()}
	}
	return opr.ElemwiseMultiType{Elemwise: e, Output: oneOf(d, d.encoding(), graph.Encoding{})}
}

// rescaling ends a chain as a quantized batch normalization does. Scales in tenths put results
// beside ties, where a fused multiply-add would round the other way, and steep ones saturate.
func (d *draw) rescaling() graph.Op {
	d.quantized = true
	channels, output := oneOf(d, 1, 3, d.channels()), d.encoding()
	scales, shifts := make([]float32, channels), make([]float32, channels)
	slope, tenths, odd := oneOf[float32](d, 1, 1, -1, 9), d.coin(), d.IntN(2*channels)
	for i := range scales {
		scales[i], shifts[i] = slope*(1+d.Float32()), -99*d.Float32()
		if tenths {
			scales[i], shifts[i] = slope*float32(1+2*d.IntN(9))/10, -float32(d.IntN(99))
		}
		if i == odd {
			scales[i] /= -20
		}
	}
	by := func(m opr.Mode, values ...float32) opr.PostOp {
		return opr.PostOp{Mode: m, Value: graph.TensorOf(values, 1, len(values), 1, 1)}
	}
	steps := []opr.PostOp{
		by(opr.Mul, 80), {Mode: opr.Round}, {Mode: opr.Clip, Alpha: -105, Beta: 150},
		by(opr.Mul, scales...), by(opr.Add, shifts...), by(opr.Mul, output.Scale),
	}
	if d.IntN(4) == 0 {
		d.image(channels)
		return opr.ElemwiseMultiType{Elemwise: opr.Elemwise{Steps: steps}, Output: output}
	}
	c := d.conv(opr.Square(oneOf(d, 1, 3), 1, 1), 1, 2, channels)
	d.inputs, c.Post, c.Output = d.inputs[:1], steps, output
	return c
}

func (d *draw) attention() graph.Op {
	a := opr.Attention{Heads: 1 + d.IntN(3), Depth: oneOf(d, 1, 4, 9, 32), ValueDepth: oneOf(d, 1, 5, 16, 33), Scale: oneOf[float32](d, 0.3, -0.2, 1), ZeroEmptyRows: d.coin()}
	batch, queries, keys := 1+d.IntN(2), d.channels()+d.more, d.around(4, 12, 49, 70)+d.more
	for i, tokens := range []int{queries, keys, keys} {
		a.Offsets[i], a.HeadStrides[i] = d.IntN(3), oneOf(d, 0, 0, 40)
		first, depth := a.Head(i, a.Heads-1)
		d.input(graph.Encoding{}, batch, tokens, first+depth+d.IntN(2))
	}
	a.Softcap, a.Replacing, a.ZeroMaskedRows = oneOf[float32](d, 0, 0, 2), [2]bool{d.coin(), d.coin()}, d.coin()
	masks := d.IntN(3)
	a.Causal = masks < opr.MaxAttentionMasks && d.coin()
	for range masks {
		shape := []int{oneOf(d, 1, batch), oneOf(d, 1, a.Heads), oneOf(d, 1, queries, queries), oneOf(d, 1, keys, keys)}
		d.input(graph.Encoding{}, shape[d.IntN(3):]...)
		// Runs of masked keys can cover a whole block, or a whole row.
		mask := graph.Elements[float32](d.inputs[len(d.inputs)-1])
		for i, first := 0, d.IntN(len(mask)); i < oneOf(d, 0, keys, 3*keys) && first+i < len(mask); i++ {
			mask[first+i] = float32(math.Inf(-1))
		}
	}
	return a
}
