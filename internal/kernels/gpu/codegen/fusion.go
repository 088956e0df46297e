package codegen

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// GenerateFused returns the one launch of a depthwise convolution and the pointwise one that reads
// its line buffer. k is the second's kernel, in whose loop nest a load of the input becomes:
//
//	for each tap: acc[:] += x[pixel + tap][:] * weight[tap][:]
//	input[:] = post-ops(acc), as they would have been stored
func GenerateFused(depthwise task.Task, k catalog.Kernel, pointwise task.Task) []Launch {
	return map[catalog.Family]func(catalog.Kernel, task.Task, *task.Task) []Launch{
		catalog.Conv: fusedImplicitGEMM, catalog.MMA: fusedMMAConv,
	}[k.Family](k, pointwise, &depthwise)
}

// producer declares FUSED, and if t is not nil, the closure that computes so many lanes of it.
// Channels up to that reach may be asked for, and those that t lacks are padding.
func (b *builder) producer(t *task.Task, lanes, reach int) {
	if t == nil {
		b.macro("FUSED", "0")
		return
	}
	b.closure("produce", "u32 *words, Index at", func() {
		op, x, y := t.Op.(task.Conv), t.In[0], t.Out
		x.Scale = 0
		outputs := access{task.C, lanes, task.Whole(y.Shape).With(task.C, task.Span{To: reach})}
		b.window(op.Window, 1, 1)
		b.input("x", x, access{task.C, lanes, inputReach(outputs.reach, op.Window)})
		b.declare("y", "arena", &y, outputs, float64(y.Zero)) // for its encoding alone
		b.constant("CHANNELS", y.Shape[task.C])
		b.flag("PADDED", reach > y.Shape[task.C])

		f := newFilter(op, &x, task.RoundUp(reach, 4))
		weights := f.planes(formats.NHWC)
		b.input("weights", weights, access{task.C, lanes, stored(&weights)})
		b.postOps(b.biased(*t, &f, f.bias(), outputs, lanes), outputs)
	})
	b.macro("FUSED", "1")
}

// GenerateSummed returns the one launch of a depthwise convolution of the Sum variant, and the
// reduction of its output if that is not nil:
//
//	for each image and vector of channels, and each of Slices threads:
//		for every Slices-th tile of the plane: the loop nest of depthwise, and total += what it stores
//		sum total over the slices
//		the reduction's epilogue(total)
func GenerateSummed(k catalog.Kernel, t task.Task, reduction *task.Task) []Launch {
	var b builder
	y, one := &t.Out, task.Span{To: 1}
	planes := mapThreads(y, stored(y).With(task.H, one).With(task.W, one), lanesAlong(task.C, k.Channels))
	if reduction != nil {
		b.closure("finish_sum", "float *values, Index at", func() {
			b.macro("FACTOR", literal(reduction.Op.(task.Reduce).Factor))
			b.epilogue(reduction, access{task.C, k.Channels, planes.reach})
		})
	} else {
		b.macro("finish_sum(values, at)", "")
	}
	b.Groups = task.CeilDiv(planes.count(), catalog.Threads/k.Slices)
	b.macro("PLANE_OF(i)", planes.String())
	b.constant("PLANE_COUNT", planes.count())
	b.constant("SLICES", k.Slices)
	b.constant("SLICE_STRIDE", catalog.Threads/k.Slices)

	tiles := mapThreads(y, task.Whole(y.Shape).With(task.N, one).With(task.C, one), task.Index{1, 1, k.Rows, k.Columns})
	b.macro("TILE_OF(i)", tiles.String())
	b.constant("COUNT", tiles.count())
	return []Launch{b.depthwise(k, t, tiles.reach.With(task.N, planes.reach[task.N]).With(task.C, planes.reach[task.C]))}
}
