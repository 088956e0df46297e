package lower

import (
	"slices"
	"sort"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func copyAll(_ graph.Op, in []Operand, out Operand) (task.Task, bool) { return relayout(in[0], out) }

// relayoutOrConvert serves a plan's Relayout, which may also change how a float32 is stored.
func relayoutOrConvert(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	if in[0].DType != out.DType {
		return convert(op, in, out)
	}
	return relayout(in[0], out)
}

func relayout(in, out Operand) (task.Task, bool) {
	in.Encoding = out.Encoding
	pair := []Operand{in, out}
	if _, ok := fit(pair, nil); ok {
		return task.Relayout(pair[0].view(), pair[1].view()), true
	}
	return move(opr.IndexMap{Index: func(_, i int) int { return i }}, nil, []Operand{in}, out)
}

// reshape copies between operands that are dense, as a Reshape's must be.
func reshape(_ graph.Op, in []Operand, out Operand) (task.Task, bool) {
	from := in[0]
	from.Layout = formats.NCHW.Layout(formats.Shape{from.Span()})
	out.Layout = from.Layout
	return relayout(from, out)
}

// transpose permutes the side that has no blocks. If both have, it can only copy the same bytes.
func transpose(op graph.Op, inputs []Operand, out Operand) (task.Task, bool) {
	t, in := op.(opr.Transpose), inputs[0]
	if in.Block == 1 || t.Perm[formats.C] == formats.C {
		return relayout(in.permuted(t.Perm), out)
	}
	if out.Block > 1 {
		copied, ok := reshape(op, inputs, out)
		return copied, ok && in.Matches(out.Layout, t.Perm) && in.Contiguous() && out.Contiguous()
	}
	return relayout(in, out.permuted(lists.Of(len(t.Perm), func(axis int) int { return slices.Index(t.Perm, axis) })))
}

func copyParts(in, parts []Operand) (tasks []task.Task, ok bool) {
	for i, part := range parts {
		placed := in[i].Data == nil && in[i].Buffer == part.Buffer && in[i].Offset == part.Offset
		if placed || part.Shape.Size() == 0 {
			continue
		}
		t, ok := relayout(in[i], part)
		if !ok {
			return nil, false
		}
		tasks = append(tasks, t)
	}
	return tasks, true
}

// slice copies a view of its input where there is one, which needs no index tables.
func slice(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	if view, ok := sliced(op, in[0], out); ok {
		return relayout(view, out)
	}
	return gather(op, in, out)
}

// broadcast needs no index tables for a type that only the portable kernels move.
func broadcast(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	if !numeric(out.DType) && out.DType != formats.Int32 && len(out.Shape) <= 4 {
		return relayout(in[0].stretched(out.Shape), out)
	}
	return gather(op, in, out)
}

func gather(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	types := lists.Map(in, func(o Operand) graph.Type { return graph.Type{Encoding: o.Encoding, Shape: o.Shape} })
	return move(op.(opr.Mover).IndexMap(types), nil, in, out)
}

// move lowers an index map, followed by the steps of d if that is not nil.
func move(m opr.IndexMap, d *draft, in []Operand, out Operand) (task.Task, bool) {
	// Axis a of the task stands for the operand's axes from bounds[a] up to bounds[a+1].
	rank := len(out.Shape)
	var bounds [5]int
	for a := 1; a < len(bounds); a++ {
		bounds[a] = max(rank-4+a, 0)
	}
	// A volume that has a format, or post-ops, keeps its channels apart.
	outer := 0
	if isVolume(out) && (d != nil || isReordered(out) || slices.ContainsFunc(in, isReordered)) {
		outer, bounds = axisD, [5]int{0, formats.C, axisD, axisW, rank}
	}
	shape := out.Shape
	ends := make([]int, len(in))
	for i, end := 0, 0; i < len(in) && rank > 0; i++ {
		end += in[i].Shape[m.Joined]
		ends[i] = end
	}
	op := task.Copy{Inputs: len(in), Fill: m.Fill, Source: func(int) int { return 0 }}
	op.Offset = func(input, a, i int) int {
		offset := 0
		for axis := bounds[a+1] - 1; axis >= bounds[a]; axis, i = axis-1, i/shape[axis] {
			index := m.Index(axis, i%shape[axis])
			if index < 0 {
				return -1
			}
			if axis == m.Joined && input > 0 {
				index -= ends[input-1]
			}
			offset += in[input].Along(axis, index)
		}
		return offset
	}
	if len(in) > 1 {
		op.Joined = slices.IndexFunc(bounds[1:], func(end int) bool { return end > m.Joined })
		inner := shape[m.Joined+1 : bounds[op.Joined+1]].Size()
		op.Source = func(i int) int { return sort.SearchInts(ends, m.Index(m.Joined, i/inner%shape[m.Joined])+1) }
	}
	if d != nil && outer > 0 {
		merged, ok := d.merged(outer)
		t, fits := merged.task(op)
		return t, ok && fits
	}
	if d != nil {
		return d.task(op)
	}
	for len(out.Shape) > 4 {
		if out.gapAfter(outer) {
			return task.Task{}, false
		}
		out.merge(outer)
	}
	t := task.Task{Op: op, Out: out.view()}
	for _, o := range in {
		if len(o.Shape) > 4 {
			o.Layout = formats.NCHW.Layout(formats.Shape{o.Span()})
		}
		o.Scale = 0
		t.In = append(t.In, o.view())
	}
	return t, true
}
