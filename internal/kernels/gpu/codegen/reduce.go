package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// splitK gives each tile of a map to so many threads, which are neighbours if they read neighbours.
func (b *builder) splitK(w threadMap, slices int, neighbours bool) {
	b.grid(w, slices)
	b.constant("SLICES", slices)
	if neighbours {
		b.constant("SLICE_STRIDE", 1)
	} else {
		b.constant("SLICE_STRIDE", catalog.Threads/slices)
	}
}

// reduce emits a reduction or a normalization, with the reduced axes split among Slices threads:
//
//	for each vector of channels along the axes that are kept:
//		first = the sum or the extreme over the reduced axes
//		to normalize: second = the sum of squares or of exponentials, around first
//		for each result: epilogue(first, or x rescaled by first and second)
func reduce(k catalog.Kernel, t task.Task) []Launch {
	op := t.Op.(task.Reduce)
	x, y := &t.In[0], &t.Out
	one := task.Whole(unit)
	kept, reducedBox, results := stored(y), one, one
	for axis, reduced := range op.Axes {
		if reduced {
			kept[axis], reducedBox[axis], results[axis] = one[axis], task.Span{To: x.Shape[axis]}, kept[axis]
		}
	}
	var b builder
	tiles, elements := mapThreads(x, kept, lanesAlong(task.C, k.Channels)), mapThreads(x, reducedBox, unit)
	b.splitK(tiles, k.Slices, op.Axes[catalog.Innermost(x)])
	b.macro("REDUCED(i)", elements.String())
	b.constant("LENGTH", elements.count())
	a := access{task.C, k.Channels, stored(y)}
	a.reach[task.C].To = max(y.Padded(), tiles.reach[task.C].To)
	b.input("x", *x, a)
	if catalog.GivesIndices(op) {
		return b.argMax(op, *y, a)
	}

	written := mapThreads(y, results, unit)
	b.macro("RESULT(i)", written.String())
	b.constant("RESULTS", written.count())
	b.epilogue(&t, a)
	if op.Kind == task.Normalize {
		op.Factor = 1 / float32(elements.count())
	}
	b.macro("KIND", catalog.Reductions[op.Kind])
	b.macro("FACTOR", literal(op.Factor))
	b.macro("EPSILON", literal(op.Epsilon))
	return []Launch{b.finish("reduce")}
}

func (b *builder) argMax(op task.Reduce, y task.View, a access) []Launch {
	b.output("y", y, a)
	secondWords(&y)
	b.output("high", y, a)
	b.constant("LANES", a.lanes)
	b.flag("LAST_WINS", op.Last)
	if op.Kind == task.ArgMax {
		b.constant("SIGN", 1)
	} else {
		b.constant("SIGN", -1)
	}
	return []Launch{b.finish("argmax")}
}

// matMul emits a product of two tensors, straight from memory:
//
//	for each thread's tile of Columns by Channels outputs:
//		for k in the depth: acc[MR][NR] += left[MR][k] * right[k][NR]
//		epilogue(acc)
func matMul(k catalog.Kernel, t task.Task) []Launch {
	var b builder
	reach := b.gridOverOutput(&t, task.Index{1, k.Channels, 1, k.Columns}, task.C)
	depth := task.Span{To: t.In[0].Shape[task.C]}
	b.input("left", t.In[0], access{task.W, k.Columns, reach.With(task.C, depth)})
	b.input("right", t.In[1], access{task.C, k.Channels, reach.With(task.W, depth)})
	b.constant("COLUMNS", k.Columns)
	b.constant("DEPTH", depth.To)
	return []Launch{b.finish("matmul")}
}
