package source

import (
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/internal/kernels/gpu/catalog"
)

var reductionNames = map[kernels.Reduction]string{
	kernels.Sum: "TOTAL", kernels.Max: "MAXIMUM", kernels.Min: "MINIMUM",
	kernels.Softmax: "SOFTMAX", kernels.LogSoftmax: "LOG_SOFTMAX", kernels.Normalize: "NORMALIZE",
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

func reduce(k catalog.Kernel, t kernels.Task, op kernels.Reduce) Launch {
	x, y := &t.In[0], &t.Out
	one := kernels.Whole(unit)
	kept, fibre, results := stored(y), one, one
	for axis, reduced := range op.Axes {
		if reduced {
			kept[axis], fibre[axis], results[axis] = one[axis], kernels.Span{To: x.Shape[axis]}, kept[axis]
		}
	}
	var b builder
	teams, elements := walkOver(x, kept, lanesAlong(kernels.C, k.Channels)), walkOver(x, fibre, unit)
	b.teams(teams, k.Slices, op.Axes[catalog.Innermost(x)])
	b.macro("FIBRE(i)", elements.String())
	b.constant("LENGTH", elements.count())
	a := access{kernels.C, k.Channels, stored(y)}
	a.reach[kernels.C].To = max(y.Padded(), teams.reach[kernels.C].To)
	b.input("x", *x, a)
	if catalog.Ranks(op) {
		return b.rank(op, *y, a)
	}

	written := walkOver(y, results, unit)
	b.macro("RESULT(i)", written.String())
	b.constant("RESULTS", written.count())
	b.epilogue(&t, a)
	if op.Kind == kernels.Normalize {
		op.Factor = 1 / float32(elements.count())
	}
	b.macro("KIND", reductionNames[op.Kind])
	b.macro("FACTOR", literal(op.Factor))
	b.macro("EPSILON", literal(op.Epsilon))
	return b.finish("reduce")
}

func (b *builder) rank(op kernels.Reduce, y kernels.View, a access) Launch {
	b.output("y", y, a)
	secondHalves(&y)
	b.output("high", y, a)
	b.constant("LANES", a.lanes)
	b.flag("LAST_WINS", op.Last)
	if op.Kind == kernels.ArgMax {
		b.constant("SIGN", 1)
	} else {
		b.constant("SIGN", -1)
	}
	return b.finish("rank")
}

func matMul(k catalog.Kernel, t kernels.Task) Launch {
	var b builder
	reach := b.cover(&t, kernels.Index{1, k.Channels, 1, k.Columns}, kernels.C)
	depth := kernels.Span{To: t.In[0].Shape[kernels.C]}
	b.input("left", t.In[0], access{kernels.W, k.Columns, reach.With(kernels.C, depth)})
	b.input("right", t.In[1], access{kernels.C, k.Channels, reach.With(kernels.W, depth)})
	b.constant("COLUMNS", k.Columns)
	b.constant("DEPTH", depth.To)
	return b.finish("matmul")
}
