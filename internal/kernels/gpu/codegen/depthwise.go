package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// depthwise emits a depthwise convolution, forward or transposed, with every loop unrolled:
//
//	for each thread's tile of Rows by Columns by Channels outputs:
//		for each input row of the tile and its halo:
//			load the row
//			for each output row that it reaches, each tap along it, and each column:
//				acc[row][column][:] += input[column + tap][:] * weight[tap][:]
//		epilogue(acc)
func depthwise(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	op := t.Op.(task.Conv)
	tile := task.Index{1, k.Channels, k.Rows, k.Columns}
	w := mapThreads(&t.Out, stored(&t.Out), tile)
	b.grid(w, 1)
	b.window(op.Window, k.Rows, k.Columns)
	b.constant("CHANNELS", k.Channels)
	b.constant("ROWS", k.Rows)
	b.constant("COLUMNS", k.Columns)
	b.constant("ROW_INPUTS", catalog.FootprintOf(op.Window[1], k.Columns).Count)

	x, multiplier := t.In[0], op.Outputs/op.Groups
	x.Scale = 0
	read := access{task.C, k.Channels, inputReach(w.reach, op.Window)}
	if multiplier > 1 {
		read.lanes, read.reach[task.C].To = 1, task.CeilDiv(w.reach[task.C].To, multiplier)
	}
	b.input("x", x, read)

	f := newFilter(op, &x, task.RoundUp(w.reach[task.C].To, 4))
	written := access{task.C, k.Channels, w.reach}
	if k.Variant == catalog.Dot {
		b.table("weights", formats.Int32, f.planes(formats.NCHW).Data, 1)
		b.accumulators(t, &f, f.packedBias(op.Taps(), f.signedZero()), written, k.Channels)
		return []Launch{b.finish("depthwise_dot")}
	}

	run := access{task.W, 1, read.reach}
	if s := op.Window[1]; k.Planar(&t) && k.Columns > 1 {
		between := k.Columns * s.Stride // the inputs from one tile to the next
		if s.Transposed {
			between = k.Columns / s.Stride
		}
		written.axis, written.lanes, run.lanes = task.W, k.Columns, catalog.AccessWidth(&x, task.W, between)
	}
	b.input("run", x, run)
	b.constant("MULTIPLIER", multiplier)
	b.loop("ROW_LOOP", k.Rows > 1 || op.Taps() <= 25)
	b.depthwiseWeights(k, &f)
	b.accumulators(t, &f, f.bias(), written, k.Channels)
	return []Launch{b.finish("depthwise")}
}

func (b *builder) depthwiseWeights(k catalog.Kernel, f *filter) {
	format := formats.NHWC
	if f.quantized() {
		format = formats.NCHW4 // a tap at byte 4*tap + channel
	}
	weights := f.planes(format)
	if k.Variant == catalog.Image {
		b.Image = &Image{DType: weights.DType, Width: f.channels / 4, Height: len(f.rows) * len(f.columns), Data: weights.Data}
		b.macro("LOAD_WEIGHTS(tap, c, ky, kx)", "load_texel(tap, texels, (c) / 4, (ky) * across.taps + (kx))")
		return
	}
	b.input("weights", weights, access{task.C, k.Channels, stored(&weights)})
	b.macro("LOAD_WEIGHTS(tap, c, ky, kx)", "TYPED(load_weights)(tap, weights, remainders, place(0, c, ky, kx))")
}

// planes packs depthwise weights as one image in a format.
func (f *filter) planes(format formats.Format) task.View {
	v := task.Dense(f.dtype(), task.Index{1, f.channels, len(f.rows), len(f.columns)}, format)
	v.Data = f.packed(v.Shape.Size(), func(output, _, tap int) int { return v.Along(task.C, output) + v.Along(task.W, tap) })
	return v
}
