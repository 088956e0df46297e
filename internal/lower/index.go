package lower

import (
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// regrouped returns a dense operand as a row-major one of another shape, over the same memory.
func (o Operand) regrouped(shape ...int) Operand {
	o.Layout = formats.NCHW.Layout(shape)
	return o
}

// aroundAxis returns dense operands of one format, which differ only along an axis, as three axes:
// all that lies outside it in memory, the axis, and all that lies inside, padding lanes included.
// It returns false if the axis has blocks.
func aroundAxis(axis int, in, out Operand) (_, _ Operand, ok bool) {
	longer := in
	if out.Shape[axis] > in.Shape[axis] {
		longer = out
	}
	inner := longer.Strides[axis]
	outer := longer.Span() / longer.Shape[axis] / inner
	return in.regrouped(outer, in.Shape[axis], inner), out.regrouped(outer, out.Shape[axis], inner), in.Block == 1 || axis != formats.C
}

func lookup(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	data, out, ok := aroundAxis(op.(opr.Lookup).Axis, in[0], out)
	indices := in[1].regrouped(out.Shape[1], 1).stretched(out.Shape)
	return viewed(task.Lookup{Axis: task.H, Extents: data.Shape[1:2]}, out, data, indices), ok
}

// byElements returns the operands of a GatherElements as those of a task.Lookup.
func byElements(axis int, data, indices, picked Operand) (task.Lookup, []Operand, bool) {
	l := task.Lookup{Axis: axis + 4 - len(data.Shape), Extents: data.Shape[axis:][:1]}
	if len(data.Shape) <= 4 {
		return l, []Operand{data, indices, picked}, true
	}
	alike := data.Shape[:axis].Equal(picked.Shape[:axis]) && data.Shape[axis+1:].Equal(picked.Shape[axis+1:])
	data, picked, _ = aroundAxis(axis, data, picked)
	l.Axis = task.H
	return l, []Operand{data, indices.regrouped(picked.Shape...), picked}, alike
}

// byTuples does the same for a GatherND.
func byTuples(batchAxes int, data, indices, picked Operand) (task.Lookup, []Operand, bool) {
	last := len(indices.Shape) - 1
	extents := data.Shape[batchAxes:][:indices.Shape[last]]
	batch, tuples, slice := data.Shape[:batchAxes].Size(), indices.Shape[batchAxes:last].Size(), data.Shape[batchAxes+len(extents):].Size()
	indices = indices.regrouped(batch, tuples, len(extents))
	indices.Shape, indices.Strides[2] = formats.Shape{batch, tuples, slice}, 0
	return task.Lookup{Axis: task.H, Extents: extents}, []Operand{data.regrouped(batch, extents.Size(), slice), indices, picked.regrouped(batch, tuples, slice)}, true
}

func gatherElements(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	l, o, ok := byElements(op.(opr.GatherElements).Axis, in[0], in[1], out)
	return viewed(l, o[2], o[0], o[1]), ok
}

func gatherND(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	l, o, ok := byTuples(op.(opr.GatherND).BatchAxes, in[0], in[1], out)
	return viewed(l, o[2], o[0], o[1]), ok
}

func scatterElements(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	s := op.(opr.ScatterElements)
	l, o, ok := byElements(s.Axis, in[0], in[1], in[2])
	return viewed(task.Scatter{Axis: l.Axis, Extents: l.Extents, Reduction: string(s.Reduction)}, out.regrouped(o[0].Shape...), o...), ok
}

func scatterND(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	l, o, ok := byTuples(0, in[0], in[1], in[2])
	return viewed(task.Scatter{Axis: l.Axis, Extents: l.Extents, Reduction: string(op.(opr.ScatterND).Reduction)}, out.regrouped(o[0].Shape...), o...), ok
}

// alongAxis returns the task of an Op that works along H, for one that works along an axis.
func alongAxis(op task.Op, axis int, in, out Operand) (task.Task, bool) {
	in, out, ok := aroundAxis(axis, in, out)
	return viewed(op, out, in), ok
}

func topK(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	t := op.(opr.TopK)
	return alongAxis(task.TopK{Smallest: t.Smallest}, t.Axis, in[0], out)
}

func loop(op opr.Looper, in []Operand, out Operand) (task.Task, bool) {
	operands, flat := make([]opr.Operand, len(in)), make([]Operand, len(in))
	for i, o := range in {
		operands[i], flat[i] = opr.Operand{DType: o.DType, Layout: o.Layout}, o.regrouped(o.Span())
	}
	l, ok := op.Loop(operands)
	if !ok || len(in) == 0 || len(in) > 4 || l.Count < 1 || out.Span()%l.Count != 0 {
		return task.Task{}, false
	}
	return viewed(task.Loop{Name: op.Kind(), Cycles: l.Cycles, Inputs: len(in), Run: l.Run}, out.regrouped(l.Count, out.Span()/l.Count), flat...), true
}

func interpolate(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	p := op.(opr.Interpolate)
	extent := in[0].Shape[p.Axis]
	taps := p.Work([]graph.Type{graph.Float32(in[0].Shape...)}, []graph.Type{graph.Float32()}) / 2
	weights := func(i int) (int, []float64) { return p.Weights(extent, i) }
	return alongAxis(task.Interpolate{Weights: weights, Taps: int(math.Ceil(taps))}, p.Axis, in[0], out)
}
