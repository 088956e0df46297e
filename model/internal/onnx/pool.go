package onnx

import (
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/opr"
)

func pool(mode opr.PoolMode) translator {
	return func(c *call) *value {
		x := c.encoded(0)
		rank := len(x.Shape)
		x = c.planar(c.withScale(x))
		if _, ok := c.attribute("kernel_shape"); !ok {
			bail.Errorf("attribute kernel_shape is missing")
		}
		return c.unplanar(c.pool(opr.Pooling{
			Mode:     mode,
			Window:   c.slidingWindow(c.spatial("kernel_shape", rank, 1), rank, x.Shape),
			CountPad: c.flag("count_include_pad"),
			Ceil:     c.flag("ceil_mode") && c.autoPad() == explicitPads,
		}, x), rank)
	}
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
		overhang := w.Slides()
		for i, s := range overhang {
			overhang[i].Pad = [2]int{1: max((shape[formats.H+i]-1)*s.Stride+(s.Kernel-1)*s.Dilation+1-s.Pad[0]-x.Shape[formats.H+i]-s.Pad[1], 0)}
		}
		taps := b.unfold(b.padImage(b.padImage(x, w.Slides(), padding), overhang, neutral), w, shape[formats.H:])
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
