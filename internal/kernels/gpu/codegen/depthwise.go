package codegen

import (
	"fmt"
	"strings"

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
	if k.Variant == catalog.Planes {
		return []Launch{b.depthwisePlanes(k, t)}
	}
	tiles := mapThreads(&t.Out, stored(&t.Out), task.Index{1, k.Channels, k.Rows, k.Columns})
	b.grid(tiles, 1)
	return []Launch{b.depthwise(k, t, tiles.reach)}
}

func (b *builder) depthwiseTile(k catalog.Kernel, op task.Conv) {
	b.window(op.Window, k.Rows, k.Columns)
	b.constant("CHANNELS", k.Channels)
	b.constant("ROWS", k.Rows)
	b.constant("COLUMNS", k.Columns)
	b.constant("ROW_INPUTS", catalog.FootprintOf(op.Window[1], k.Columns).Count)
	b.macro("SUMS", map[bool]string{false: "0", true: "1"}[k.Variant == catalog.Sum])
}

// depthwise finishes a kernel whose threads' tiles cover those outputs.
func (b *builder) depthwise(k catalog.Kernel, t task.Task, outputs task.Box) Launch {
	op := t.Op.(task.Conv)
	x, multiplier := t.In[0], op.Outputs/op.Groups
	x.Scale = 0
	b.depthwiseTile(k, op)
	read := access{task.C, k.Channels, inputReach(outputs, op.Window)}
	if multiplier > 1 {
		read.lanes, read.reach[task.C].To = 1, task.CeilDiv(outputs[task.C].To, multiplier)
	}
	f := newFilter(op, &x, task.RoundUp(outputs[task.C].To, 4))
	written := access{task.C, k.Channels, outputs}
	if k.Variant == catalog.Dot {
		return b.depthwiseDot(k, t, &f, read, written)
	}
	run := access{task.W, 1, read.reach}
	if k.Planar(&t) && k.Columns > 1 {
		written.axis, written.lanes, run.lanes = task.W, k.Columns, catalog.AccessWidth(&x, task.W, tileStride(k, op))
	}
	b.input("x", x, read)
	b.input("run", x, run)
	b.macro("PLANES", "0")
	b.depthwiseWeights(k, op, &f)
	b.accumulators(t, &f, f.bias(), written, k.Channels)
	return b.finish("depthwise")
}

// tileStride returns the inputs along a row from one tile to the next.
func tileStride(k catalog.Kernel, op task.Conv) int {
	s := op.Window[1]
	if s.Transposed {
		return k.Columns / s.Stride
	}
	return k.Columns * op.Window[1].Stride
}

func (b *builder) depthwiseDot(k catalog.Kernel, t task.Task, f *filter, read, written access) Launch {
	op, file := t.Op.(task.Conv), "depthwise_dot"
	if k.Channels == 1 {
		const halo = wordBytes
		body := tileStride(k, op)
		read.reach[task.W] = task.Span{From: -halo}
		b.constant("BODY", body)
		b.input("run", *f.x, access{task.W, min(body&-body, catalog.AccessBytes), read.reach})
		read.axis, read.lanes, written.axis, written.lanes, file = task.W, halo, task.W, k.Columns, "depthwise_dot_rows"
	}
	b.input("x", *f.x, read)
	if k.API == catalog.OpenCL && k.Channels > 1 { // Arm's packing
		b.macro("WORD_PER_ROW", "0")
		b.table("weights", formats.Int32, f.planes(formats.NCHW).Data, 1)
	} else {
		b.macro("WORD_PER_ROW", "1")
		rows := task.Dense(formats.Int32, task.Index{1, f.channels, 3, 1}, formats.NHWC)
		rows.Data = f.packed(rows.Span(), func(output, _, tap int) int { return rows.At(task.Index{0, output, tap / 3, 0}) + tap%3 })
		b.input("weights", rows, access{task.C, k.Channels, stored(&rows)})
	}
	b.accumulators(t, f, f.packedBias(op.Taps(), f.signedZero()), written, k.Channels)
	return b.finish(file)
}

// depthwisePlanes has x and y be a few whole planes in shared memory. Those lie together in the
// tensors, so they move by the widest accesses however short their rows are.
func (b *builder) depthwisePlanes(k catalog.Kernel, t task.Task) Launch {
	op, input, planes := t.Op.(task.Conv), t.In[0], k.PlanesPerGroup(&t)
	input.Scale = 0
	b.depthwiseTile(k, op)
	groups := task.CeilDiv(op.Outputs, planes)
	b.Groups = t.Out.Shape[task.N] * groups
	b.macro("PLANES", fmt.Sprint(planes))
	b.constant("PLANE_GROUPS", groups)
	x, y := b.stagePlanes("input", input, planes, b.input), b.stagePlanes("output", t.Out, planes, b.output)

	tiles := mapThreads(&y, stored(&y), task.Index{1, 1, k.Rows, k.Columns})
	b.macro("TILE_OF(i)", tiles.String())
	b.constant("COUNT", tiles.count())
	reach := inputReach(tiles.reach, op.Window)
	b.declare("x", "(u8 *)input_planes", &x, access{task.C, 1, reach}, float64(x.Zero))
	b.declare("run", "(u8 *)input_planes", &x, access{task.W, catalog.AccessWidth(&x, task.W, tileStride(k, op)), reach}, float64(x.Zero))
	b.declare("y", "(u8 *)output_planes", &y, access{task.W, k.Columns, tiles.reach}, float64(y.Zero))

	f := newFilter(op, &input, task.RoundUp(groups*planes, 4))
	b.depthwiseWeights(k, op, &f)
	operands := access{task.W, k.Columns, tiles.reach.With(task.N, task.Span{To: t.Out.Shape[task.N]}).With(task.C, task.Span{To: groups * planes})}
	b.postOps(b.biased(t, &f, f.bias(), operands, 1), operands)
	return b.finish("depthwise")
}

// stagePlanes declares a tensor as vectors, and room in shared memory for so many of its planes.
// It returns the view of that room.
func (b *builder) stagePlanes(name string, v task.View, planes int, declare func(string, task.View, access)) task.View {
	height, width, upper := v.Shape[task.H], v.Shape[task.W], strings.ToUpper(name)
	staged := task.Dense(v.DType, task.Index{1, planes, height, width}, formats.NCHW)
	staged.Zero = v.Zero
	elements := staged.Shape.Size()
	fmt.Fprintf(&b.declarations, "SHARED uint4 %s_planes[%d];\n", name, task.CeilDiv(staged.Span(), catalog.AccessBytes))

	a := access{task.C, 1, stored(&v).With(task.C, task.Span{To: task.RoundUp(v.Shape[task.C], planes)})}
	at := fmt.Sprintf("place((first).n, (first).c + (i) / %d, (i) / %d %% %d, (i) %% %[2]d)", height*width, width, height)
	if v.Block == 1 && [3]int(v.Strides[task.C:]) == [3]int(staged.Strides[task.C:]) {
		v.Shape, v.Strides = task.Index{v.Shape[task.N], v.Shape[task.C] * height * width, 1, 1}, task.Index{v.Strides[task.N], 1}
		a = access{task.C, catalog.AccessWidth(&v, task.C, elements), stored(&v).With(task.C, task.Span{To: a.reach[task.C].To * height * width})}
		at = fmt.Sprintf("place((first).n, (first).c * %d + (i) * %d, 0, 0)", height*width, a.lanes)
	}
	declare(name, v, a)
	b.macro(upper+"_VECTOR(first, i)", at)
	b.constant(upper+"_VECTORS", elements/a.lanes)
	vectors := flat(staged, elements)
	b.declare("staged_"+name, "(u8 *)"+name+"_planes", &vectors, access{task.C, a.lanes, stored(&vectors)}, 0)
	return staged
}

func (b *builder) depthwiseWeights(k catalog.Kernel, op task.Conv, f *filter) {
	b.constant("MULTIPLIER", op.Outputs/op.Groups)
	b.loop("ROW_LOOP", k.Rows > 1 || op.Taps() <= 25)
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
	b.macro("LOAD_WEIGHTS(tap, c, ky, kx)", "TYPED(load_weights)(tap, anchored(weights, flat(0)), remainders, place(0, c, ky, kx))")
}

// planes packs depthwise weights as one image in a format.
func (f *filter) planes(format formats.Format) task.View {
	v := task.Dense(f.dtype(), task.Index{1, f.channels, len(f.rows), len(f.columns)}, format)
	v.Data = f.packed(v.Shape.Size(), func(output, _, tap int) int { return v.Along(task.C, output) + v.Along(task.W, tap) })
	return v
}
