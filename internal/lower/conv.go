package lower

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func window(w opr.Window, transposed bool) task.Window {
	var slides task.Window
	for i := range slides {
		slides[i] = task.Slide{Kernel: w.Kernel[i], Stride: w.Stride[i], Dilation: w.Dilation[i], Pad: w.Pad[i], Transposed: transposed}
	}
	return slides
}

func conv(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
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
	return d.task(task.Conv{Window: window(c.Window, transposed), Filter: filter(c, transposed, in[0], out)})
}

func filter(c opr.Conv, transposed bool, in, out Operand) task.Filter {
	f := task.Filter{
		Groups: c.Groups, Inputs: in.Shape[formats.C], Outputs: out.Shape[formats.C],
		Weights: c.Weight.Data, WeightType: c.Weight.DType,
	}
	inputs, outputs, height, width := f.Inputs/f.Groups, f.Outputs/f.Groups, c.Kernel[0], c.Kernel[1]
	f.WeightAt = func(output, input, ky, kx int) int { return ((output*inputs+input)*height+ky)*width + kx }
	if transposed {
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
		f.Picks = picks(raw.Slice[float32](f.Weights), inputs*height*width)
	}
	return f
}

// picks reports whether each row of weights has only whole numbers, or only one that is not zero.
// Trained weights fail within a few elements.
func picks(weights []float32, row int) bool {
	some := false // zeros alone are exact in any algorithm
	for rest := weights; len(rest) > 0; rest = rest[row:] {
		terms, whole := 0, true
		for _, w := range rest[:row] {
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

func pool(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	p, shape := op.(opr.Pooling), in[0].Shape
	w, d := p.Over(shape), chained(in[0], nil, in, out).quantize()
	if w == (opr.Pooling{Global: true}).Over(shape) {
		r := task.Reduce{Kind: task.Max, Axes: [4]bool{formats.H: true, formats.W: true}}
		if p.Mode == opr.AveragePool {
			r.Kind, r.Factor = task.Sum, meanFactor(in[0], shape[formats.H:].Size())
		}
		return d.task(r)
	}
	sliding := task.Pool{Window: window(w, false), Max: p.Mode == opr.MaxPool}
	for i, extent := range shape[formats.H:] {
		sliding.Counted[i].To = extent
		if p.CountPad {
			sliding.Counted[i] = task.Span{From: -w.Pad[i], To: extent + w.Pad[i+2]}
		}
	}
	return d.task(sliding)
}
