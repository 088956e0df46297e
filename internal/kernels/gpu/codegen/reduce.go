package codegen

import (
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

var reductionNames = map[task.Reduction]string{
	task.Sum: "TOTAL", task.Max: "MAXIMUM", task.Min: "MINIMUM",
	task.Softmax: "SOFTMAX", task.LogSoftmax: "LOG_SOFTMAX", task.Normalize: "NORMALIZE",
}

// teams gives each tile of a walk to a team, whose threads are neighbours if they read neighbours.
func (b *builder) teams(w walk, slices int, neighbours bool) {
	b.spread(w, slices)
	b.constant("SLICES", slices)
	if neighbours {
		b.constant("APART", 1)
	} else {
		b.constant("APART", catalog.Threads/slices)
	}
}

func reduce(k catalog.Kernel, t task.Task, op task.Reduce) Launch {
	x, y := &t.In[0], &t.Out
	one := task.Whole(unit)
	kept, fibre, results := stored(y), one, one
	for axis, reduced := range op.Axes {
		if reduced {
			kept[axis], fibre[axis], results[axis] = one[axis], task.Span{To: x.Shape[axis]}, kept[axis]
		}
	}
	var b builder
	teams, elements := walkOver(x, kept, lanesAlong(task.C, k.Channels)), walkOver(x, fibre, unit)
	b.teams(teams, k.Slices, op.Axes[catalog.Innermost(x)])
	b.macro("FIBRE(i)", elements.String())
	b.constant("LENGTH", elements.count())
	a := access{task.C, k.Channels, stored(y)}
	a.reach[task.C].To = max(y.Padded(), teams.reach[task.C].To)
	b.input("x", *x, a)
	if catalog.Ranks(op) {
		return b.rank(op, *y, a)
	}

	written := walkOver(y, results, unit)
	b.macro("RESULT(i)", written.String())
	b.constant("RESULTS", written.count())
	b.epilogue(&t, a)
	if op.Kind == task.Normalize {
		op.Factor = 1 / float32(elements.count())
	}
	b.macro("KIND", reductionNames[op.Kind])
	b.macro("FACTOR", literal(op.Factor))
	b.macro("EPSILON", literal(op.Epsilon))
	return b.finish("reduce")
}

func (b *builder) rank(op task.Reduce, y task.View, a access) Launch {
	b.output("y", y, a)
	secondHalves(&y)
	b.output("high", y, a)
	b.constant("LANES", a.lanes)
	b.flag("LAST_WINS", op.Last)
	if op.Kind == task.ArgMax {
		b.constant("SIGN", 1)
	} else {
		b.constant("SIGN", -1)
	}
	return b.finish("rank")
}

func matMul(k catalog.Kernel, t task.Task) Launch {
	var b builder
	reach := b.cover(&t, task.Index{1, k.Channels, 1, k.Columns}, task.C)
	depth := task.Span{To: t.In[0].Shape[task.C]}
	b.input("left", t.In[0], access{task.W, k.Columns, reach.With(task.C, depth)})
	b.input("right", t.In[1], access{task.C, k.Channels, reach.With(task.W, depth)})
	b.constant("COLUMNS", k.Columns)
	b.constant("DEPTH", depth.To)
	return b.finish("matmul")
}
