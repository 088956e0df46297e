package onnx

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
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
		return c.unplanar(c.apply(opr.Pooling{
			Mode:     mode,
			Window:   c.slidingWindow(c.pair("kernel_shape", rank, 1), rank, x.Shape),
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
		if len(shape) != 4 {
			x = c.reshape(x, shape[0], shape[1], 1, shape[2:].Size())
		}
		return c.reshape(c.apply(opr.Pooling{Mode: mode, Global: true}, x), slices.Concat(shape[:2], ones(len(shape)-2))...)
	}
}
