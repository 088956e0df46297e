package source

import (
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/raw"
)

// slid returns the input indices that a window reads for a box of outputs.
func slid(outputs kernels.Box, w kernels.Window) kernels.Box {
	for i, s := range w {
		outputs[kernels.H+i] = s.Reach(outputs[kernels.H+i])
		if s.Transposed {
			outputs[kernels.H+i] = astray
		}
	}
	return outputs
}

// astray is a reach that needs a guard on any axis.
var astray = kernels.Span{From: -1}

func pool(k catalog.Kernel, t kernels.Task, op kernels.Pool) Launch {
	var b builder
	reach := b.cover(&t, lanesAlong(kernels.C, k.Channels), kernels.C)
	b.input("x", t.In[0], access{kernels.C, k.Channels, slid(reach, op.Window)})
	b.window(op.Window, 1, 1)
	b.loop("TAP_LOOP", op.Taps() <= 9)
	b.flag("GREATEST_WINS", op.Max)
	b.constant("TOP", op.Counted[0].From)
	b.constant("BOTTOM", op.Counted[0].To)
	b.constant("LEFT", op.Counted[1].From)
	b.constant("RIGHT", op.Counted[1].To)
	return b.finish("pool")
}

func resize(k catalog.Kernel, t kernels.Task, op kernels.Resize) Launch {
	var b builder
	reach := b.cover(&t, lanesAlong(kernels.C, k.Channels), kernels.C)
	b.input("x", t.In[0], access{kernels.C, k.Channels, stored(&t.In[0]).With(kernels.C, reach[kernels.C])})
	var spans []uint32
	for axis, extent := range t.Out.Shape[kernels.H:] {
		for i := range extent {
			s := op.Source(axis, i)
			spans = append(spans, uint32(s.Low), uint32(s.High), math.Float32bits(s.Fraction), 0)
		}
	}
	b.table("spans", formats.Int32, raw.Bytes(spans), 4)
	b.constant("HEIGHT", t.Out.Shape[kernels.H])
	return b.finish("resize")
}

func warp(k catalog.Kernel, t kernels.Task, op kernels.Warp) Launch {
	var b builder
	reach := b.cover(&t, lanesAlong(kernels.C, k.Channels), kernels.C)
	b.input("x", t.In[0], access{kernels.C, k.Channels, kernels.Box{astray, reach[kernels.C], astray, astray}})
	dense := func(name string, v kernels.View, lanes int) {
		v = flat(v, v.Shape.Size())
		b.input(name, v, access{kernels.C, lanes, stored(&v)})
	}
	dense("matrices", t.In[1], 3)
	if op.Indexed {
		dense("indices", t.In[2], 1)
	} else {
		b.zeros("indices", formats.Int32, 1)
	}
	b.flag("INDEXED", op.Indexed)
	b.constant("HEIGHT", t.In[0].Shape[kernels.H])
	b.constant("WIDTH", t.In[0].Shape[kernels.W])
	b.macro("BORDER", strings.ToUpper(string(op.Border)))
	b.macro("BORDER_VALUE", literal(op.BorderValue))
	return b.finish("warp")
}
