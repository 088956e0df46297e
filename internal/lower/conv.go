package lower

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func window(w opr.Window, transposed bool) (slides task.Window, depth task.Slide) {
	for i := range slides {
		slides[i] = task.Slide{Kernel: w.Kernel[i], Stride: w.Stride[i], Dilation: w.Dilation[i], Pad: w.Pad[i], Transposed: transposed}
	}
	if w.IsVolume() {
		depth = task.Slide{Kernel: w.Depth.Kernel, Stride: w.Depth.Stride, Dilation: w.Depth.Dilation, Pad: w.Depth.Pad[0], Transposed: transposed}
	}
	return slides, depth
}

func conv(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	c := op.(opr.Convolver).Common()
	_, transposed := op.(opr.ConvolutionBackwardData)
	d := chained(in[0], c.Post, in, out)
	if c.RequantizesOnce() {
		for i := range d.post {
			d.post[i].Alpha /= out.Scale
			d.post[i].Beta /= out.Scale
		}
	} else {
		d = d.quantizeBy(task.PostOp{Func: string(opr.Mul), Alpha: 1 / out.Scale})
	}
	w, depth := window(c.Window, transposed)
	firstPlane := 0
	if c.IsVolume() {
		depth, firstPlane = trimmed(depth, in[0].Shape[axisD], out.Shape[axisD])
	}
	d, w, depth = d.flattened(w, depth)
	return d.tasks(task.Conv{Window: w, Depth: depth, Filter: filter(c, transposed, firstPlane, in[0], out)})
}

// filter leaves out a volume's planes before the first.
func filter(c opr.Conv, transposed bool, firstPlane int, in, out Operand) task.Filter {
	f := task.Filter{
		Groups: c.Groups, Inputs: in.Shape[formats.C], Outputs: out.Shape[formats.C],
		Weights: c.Weight.Data, WeightType: c.Weight.DType,
	}
	inputs, outputs, height, width := f.Inputs/f.Groups, f.Outputs/f.Groups, max(c.Depth.Kernel, 1)*c.Kernel[0], c.Kernel[1]
	firstRow := firstPlane * c.Kernel[0]
	f.WeightAt = func(output, input, ky, kx int) int { return ((output*inputs+input)*height+firstRow+ky)*width + kx }
	row, step := inputs*height*width, 1
	if c.Weight.Format == opr.InputMajor {
		row, step = 1, outputs
		f.WeightAt = func(output, input, _, _ int) int { return input*outputs + output }
	} else if transposed {
		f.WeightAt = func(output, input, ky, kx int) int {
			return (((output/outputs*inputs+input)*outputs+output%outputs)*height+ky)*width + kx
		}
	}
	if c.Bias != nil {
		f.Bias = c.Bias.Data
	}
	if in.IsQuantized() {
		addScales(&f, new(c), in.Scale)
	} else if f.WeightType == formats.Float32 && !transposed {
		f.Picks = picks(raw.Slice[float32](f.Weights), f.Outputs, row, step)
	}
	return f
}

// picks reports whether each output's weights are all whole numbers, or have only one that is not zero. They start
// a row apart, and lie a step apart. Trained weights fail within a few elements.
func picks(weights []float32, outputs, row, step int) bool {
	some := false // zeros alone are exact in any algorithm
	for output := range outputs {
		terms, whole := 0, true
		for i := range len(weights) / outputs {
			w := weights[output*row+i*step]
			if w == 0 {
				continue
			}
			some, terms, whole = true, terms+1, whole && float64(w) == math.Trunc(float64(w))
			if terms > 1 && !whole {
				return false
			}
		}
	}
	return some
}

func addScales(f *task.Filter, c *opr.Conv, inputScale float32) {
	middle := int32(0)
	if f.WeightType == formats.Uint8 {
		middle = 128
	}
	f.Zero, f.Narrow = c.Zero, true
	f.Multiplier = func(channel int) float32 { return c.Multiplier(inputScale, channel) }
	for channel := range f.Outputs {
		f.Narrow = f.Narrow && c.Zero(channel) == middle
	}
}

func pool(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	p, shape := op.(opr.Pooling), in[0].Shape
	w, d := p.Over(shape), chained(in[0], nil, in, out).quantize()
	if w == (opr.Pooling{Global: true}).Over(shape) {
		r := task.Reduce{Kind: task.Max, Axes: [4]bool{formats.H: true, formats.W: true}}
		if p.Mode == opr.AveragePool {
			r.Kind, r.Factor = task.Sum, meanFactor(in[0], shape[formats.H:].Size())
		}
		if isVolume(out) {
			return along(r, []int{axisD, axisH, axisW}, nil, in, out)
		}
		return d.tasks(r)
	}
	var counted []task.Span
	for i, s := range w.Slides() {
		counted = append(counted, task.Span{To: shape[formats.H+i]})
		if p.CountPad {
			counted[i] = task.Span{From: -s.Pad[0], To: counted[i].To + s.Pad[1]}
		}
	}
	sliding := task.Pool{Max: p.Mode == opr.MaxPool, Counted: [2]task.Span(counted[len(counted)-2:])}
	sliding.Window, sliding.Depth = window(w, false)
	if w.IsVolume() {
		sliding.CountedSlices = counted[0]
	}
	return d.tasks(sliding)
}
