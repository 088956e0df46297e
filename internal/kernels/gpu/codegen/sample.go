package codegen

import (
	"math"
	"strings"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// inputReach returns the input indices that a window reads for a box of outputs.
func inputReach(outputs task.Box, w task.Window) task.Box {
	for i, s := range w {
		outputs[task.H+i] = s.Reach(outputs[task.H+i])
		if s.Transposed {
			outputs[task.H+i] = needsBoundsCheck
		}
	}
	return outputs
}

// needsBoundsCheck is a reach that lies outside any view.
var needsBoundsCheck = task.Span{From: -1}

// pool emits:
//
//	for each thread's pixel and vector of channels:
//		for each tap: acc[:] = max(acc[:], x[tap][:]), or their sum
//		epilogue(acc * scale / count)
func pool(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	op := t.Op.(task.Pool)
	reach := b.gridOverOutput(&t, lanesAlong(task.C, k.Channels), task.C)
	b.input("x", t.In[0], access{task.C, k.Channels, inputReach(reach, op.Window)})
	b.window(op.Window, 1, 1)
	b.loop("TAP_LOOP", op.Taps() <= 9)
	b.flag("GREATEST_WINS", op.Max)
	b.constant("TOP", op.Counted[0].From)
	b.constant("BOTTOM", op.Counted[0].To)
	b.constant("LEFT", op.Counted[1].From)
	b.constant("RIGHT", op.Counted[1].To)
	return []Launch{b.finish("pool")}
}

// resize emits:
//
//	for each thread's pixel and vector of channels:
//		look up the two rows and the two columns to read
//		epilogue(the weighted sum of the four pixels)
func resize(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	op := t.Op.(task.Resize)
	reach := b.gridOverOutput(&t, lanesAlong(task.C, k.Channels), task.C)
	b.input("x", t.In[0], access{task.C, k.Channels, stored(&t.In[0]).With(task.C, reach[task.C])})
	var spans []uint32
	for axis, extent := range t.Out.Shape[task.H:] {
		for i := range extent {
			s := op.Source(axis, i)
			spans = append(spans, uint32(s.Low), uint32(s.High), math.Float32bits(s.Fraction), 0)
		}
	}
	b.table("spans", formats.Int32, raw.Bytes(spans), 4)
	b.constant("HEIGHT", t.Out.Shape[task.H])
	return []Launch{b.finish("resize")}
}

// warp emits:
//
//	for each thread's pixel and vector of channels:
//		project the pixel through its image's matrix, and apply the border
//		epilogue(the weighted sum of the four pixels around that point)
func warp(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	op := t.Op.(task.Warp)
	reach := b.gridOverOutput(&t, lanesAlong(task.C, k.Channels), task.C)
	b.input("x", t.In[0], access{task.C, k.Channels, task.Box{needsBoundsCheck, reach[task.C], needsBoundsCheck, needsBoundsCheck}})
	dense := func(name string, v task.View, lanes int) {
		v = flat(v, v.Shape.Size())
		b.input(name, v, access{task.C, lanes, stored(&v)})
	}
	dense("matrices", t.In[1], 3)
	if op.Indexed {
		dense("indices", t.In[2], 1)
	} else {
		b.zeros("indices", formats.Int32, 1)
	}
	b.flag("INDEXED", op.Indexed)
	b.constant("HEIGHT", t.In[0].Shape[task.H])
	b.constant("WIDTH", t.In[0].Shape[task.W])
	b.macro("BORDER", strings.ToUpper(string(op.Border)))
	b.macro("BORDER_VALUE", literal(op.BorderValue))
	return []Launch{b.finish("warp")}
}
