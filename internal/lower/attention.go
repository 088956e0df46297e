package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func attention(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	a := op.(opr.Attention)
	// heads views batch x tokens x channels with an axis for the heads.
	heads := func(o Operand, first, stride, depth int) task.View {
		v := o.view()
		v.Offset += first * o.Strides[2] * o.DType.Size()
		v.Shape = task.Index{o.Shape[0], depth, a.Heads, o.Shape[1]}
		v.Strides = task.Index{o.Strides[0], o.Strides[2], stride * o.Strides[2], o.Strides[1]}
		return v
	}
	t := task.Task{
		Op: task.Attention{
			Masks: len(in) - 3, Scale: a.Scale, Softcap: a.Softcap, Replacing: a.Replacing,
			Causal: a.Causal, ZeroMaskedRows: a.ZeroMaskedRows, ZeroEmptyRows: a.ZeroEmptyRows,
		},
		Out: heads(out, 0, a.ValueDepth, a.ValueDepth),
	}
	for i, o := range in[:3] {
		first, depth := a.Head(i, 0)
		second, _ := a.Head(i, 1)
		t.In = append(t.In, heads(o, first, second-first, depth))
	}
	for _, mask := range in[3:] {
		if mask.Block > 1 {
			return t, false
		}
		scores := formats.Shape{out.Shape[0], a.Heads, out.Shape[1], in[1].Shape[1]}
		t.In = append(t.In, mask.stretched(scores).permuted([]int{0, 3, 1, 2}).view())
	}
	return t, true
}
