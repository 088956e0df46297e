package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

func depthwise(k catalog.Kernel, t task.Task, op task.Conv) Launch {
	var b builder
	tile := task.Index{1, k.Channels, k.Rows, k.Columns}
	w := walkOver(&t.Out, stored(&t.Out), tile)
	b.spread(w, 1)
	b.window(op.Window, k.Rows, k.Columns)
	b.constant("CHANNELS", k.Channels)
	b.constant("ROWS", k.Rows)
	b.constant("COLUMNS", k.Columns)
	b.constant("ROW_INPUTS", catalog.FootprintOf(op.Window[1], k.Columns).Count)

	x, multiplier := t.In[0], op.Outputs/op.Groups
	x.Scale = 0
	read := access{task.C, k.Channels, slid(w.reach, op.Window)}
	if multiplier > 1 {
		read.lanes, read.reach[task.C].To = 1, task.CeilDiv(w.reach[task.C].To, multiplier)
	}
	b.input("x", x, read)

	f := newFilter(op, &x, task.RoundUp(w.reach[task.C].To, 4))
	written := access{task.C, k.Channels, w.reach}
	if k.Weights == catalog.Dot {
		b.table("weights", formats.Int32, f.planes(formats.NCHW).Data, 1)
		b.sums(t, &f, f.cellBias(op.Taps()), written, k.Channels)
		return b.finish("depthwise_dot")
	}

	run := access{task.W, 1, read.reach}
	if s := op.Window[1]; k.Planar(&t) && k.Columns > 1 {
		between := k.Columns * s.Stride // the inputs from one tile to the next
		if s.Transposed {
			between = k.Columns / s.Stride
		}
		written.axis, written.lanes, run.lanes = task.W, k.Columns, width(&x, task.W, between)
	}
	b.input("run", x, run)
	b.constant("MULTIPLIER", multiplier)
	b.loop("ROW_LOOP", k.Rows > 1 || op.Taps() <= 25)
	b.depthwiseWeights(k, &f)
	b.sums(t, &f, f.bias(), written, k.Channels)
	return b.finish("depthwise")
}

func (b *builder) depthwiseWeights(k catalog.Kernel, f *filter) {
	format := formats.NHWC
	if f.quantized() {
		format = formats.NCHW4 // a tap at byte 4*tap + channel
	}
	weights := f.planes(format)
	if k.Weights == catalog.Image {
		b.Image = &Image{DType: weights.DType, Width: f.channels / 4, Height: len(f.rows) * len(f.columns), Data: weights.Data}
		b.macro("LOAD_WEIGHTS(tap, c, ky, kx)", "load_texel(tap, texels, (c) / 4, (ky) * across.taps + (kx))")
		return
	}
	b.input("weights", weights, access{task.C, k.Channels, stored(&weights)})
	b.macro("LOAD_WEIGHTS(tap, c, ky, kx)", "TYPED(load_weights)(tap, weights, residues, place(0, c, ky, kx))")
}

// planes packs depthwise weights as one image in a format.
func (f *filter) planes(format formats.Format) task.View {
	v := task.Dense(f.dtype(), task.Index{1, f.channels, len(f.rows), len(f.columns)}, format)
	v.Data = f.packed(v.Shape.Size(), func(output, _, tap int) int { return v.Along(task.C, output) + v.Along(task.W, tap) })
	return v
}
