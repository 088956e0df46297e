package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func pool(mode opr.PoolMode) translator {
	return func(c *call) *value {
		rank, x := len(c.encoded(0).Shape), c.planar(c.withScale(c.encoded(0)))
		return c.unplanar(c.pool(c.pooling(mode, x, rank), x), rank)
	}
}

// pooling reads the attributes of a pool over x, which had that rank before it was made planar.
func (c *call) pooling(mode opr.PoolMode, x *value, rank int) opr.Pooling {
	if _, ok := c.attribute("kernel_shape"); !ok {
		bail.Errorf("attribute kernel_shape is missing")
	}
	return opr.Pooling{
		Mode:     mode,
		Window:   c.slidingWindow(c.spatial("kernel_shape", rank, 1), rank, x.Shape),
		CountPad: c.flag("count_include_pad"),
		Ceil:     c.flag("ceil_mode") && c.autoPad() == explicitPads,
	}
}

// lpPool sums each window as an average that counts the padding, and with it any overhang.
func lpPool(c *call) *value {
	rank, x := len(c.input(0).Shape), c.planar(c.input(0))
	p := c.pooling(opr.AveragePool, x, rank)
	if p.Ceil {
		wantFixed(x.Shape[formats.H:]...)
		slides := p.Slides()
		for i, beyond := range overhangs(p, x.Shape) {
			slides[i].Pad[1] += beyond.Pad[1]
		}
		p.Window = opr.WindowOf(slides...)
	}
	p.Ceil, p.CountPad = false, true
	return c.unplanar(c.norm(x, func(powers *value) *value {
		return c.withNumber(opr.Mul, c.pool(p, powers), float64(p.Taps().Size()))
	}), rank)
}

func globalLpPool(c *call) *value {
	x := c.input(0)
	wantRank(x, 3, formats.MaxRank)
	return c.norm(x, func(powers *value) *value { return c.reduce(opr.ReduceSum, powers, span(2, len(x.Shape))) })
}

// norm returns the node's p-norm of the elements that sum adds up.
func (c *call) norm(x *value, sum func(powers *value) *value) *value {
	p := c.intAttr("p", 2)
	switch {
	case p < 1:
		bail.Errorf("p is %d, want at least 1", p)
	case p == 1:
		return sum(c.unary(opr.Abs, x))
	case p == 2:
		return c.unary(opr.Sqrt, sum(c.square(x)))
	}
	return c.withNumber(opr.Pow, sum(c.withNumber(opr.Pow, c.unary(opr.Abs, x), float64(p))), 1/float64(p))
}

// overhangs returns p's slides over an input, each with what its last window reaches beyond the padding as its only padding.
func overhangs(p opr.Pooling, in formats.Shape) []opr.Slide {
	out, slides := bail.Must(p.Infer([]graph.Type{graph.Float32(in...)}))[0].Shape, p.Over(in).Slides()
	for i, s := range slides {
		slides[i].Pad = [2]int{1: max((out[formats.H+i]-1)*s.Stride+(s.Kernel-1)*s.Dilation+1-s.Pad[0]-in[formats.H+i]-s.Pad[1], 0)}
	}
	return slides
}

func globalPool(mode opr.PoolMode) translator {
	return func(c *call) *value {
		x := c.withScale(c.encoded(0))
		wantRank(x, 3, formats.MaxRank)
		shape := x.Shape
		if len(shape) != 4 && len(shape) != 5 {
			x = c.reshape(x, shape[0], shape[1], 1, shape[2:].Size())
		}
		return c.reshape(c.pool(opr.Pooling{Mode: mode, Global: true}, x), slices.Concat(shape[:2], ones(len(shape)-2))...)
	}
}

// pool applies p to images. It reduces the unfolded windows of float64, which the operator does not take.
func (b *builder) pool(p opr.Pooling, x *value) *value {
	if x.DType != formats.Float64 {
		return b.apply(p, x)
	}
	wantFixed(x.Shape...)
	shape := bail.Must(p.Infer([]graph.Type{graph.Float32(x.Shape...)}))[0].Shape
	w := p.Over(x.Shape)
	// collapse reduces each window of an image that is padded with one number. The neutral one fills what overhangs that.
	collapse := func(mode opr.Reduction, x *value, padding, neutral float32) *value {
		taps := b.unfold(b.padImage(b.padImage(x, w.Slides(), padding), overhangs(p, x.Shape), neutral), w, shape[formats.H:])
		rows := b.reshape(taps, x.Shape[:formats.H].Size(), w.Taps().Size(), shape[formats.H:].Size())
		return b.reshape(b.reduce(mode, rows, []int{1}), slices.Concat(x.Shape[:formats.H], shape[formats.H:])...)
	}
	if p.Mode == opr.MaxPool {
		least := float32(math.Inf(-1))
		return collapse(opr.ReduceMax, x, least, least)
	}
	counted := float32(0)
	if p.CountPad {
		counted = 1
	}
	counts := collapse(opr.ReduceSum, b.broadcast(b.scalar(x.DType, 1), slices.Concat(ones(2), x.Shape[formats.H:])), counted, 0)
	return b.binary(opr.Div, collapse(opr.ReduceSum, x, 0, 0), b.withNumber(opr.Max, counts, 1))
}
