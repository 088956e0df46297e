package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func reduce(reduction graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	r := reduction.(opr.Reduce)
	indexes := r.Mode == opr.ArgMax || r.Mode == opr.ArgMin
	if r.Mode == opr.ReduceProd || !in[0].DType.InFloat32() && !in[0].IsQuantized() && (!indexes || !in[0].DType.IsByte()) {
		return exactReduce(r, in[0], out)
	}
	op := (task.Reduce{Kind: task.Reduction(r.Mode), Last: r.Last})
	switch r.Mode {
	case opr.ReduceSum:
		op.Factor = meanFactor(in[0], 1)
		return along(op, r.Axes, nil, in, out)
	case opr.ReduceMean:
		op.Kind, op.Factor = task.Sum, meanFactor(in[0], in[0].Shape.Size()/out.Shape.Size())
		return along(op, r.Axes, nil, in, out)
	case opr.ReduceMax, opr.ReduceMin:
		return along(op, r.Axes, nil, in, out)
	case opr.ArgMax, opr.ArgMin:
		out.DType = formats.Float32
		tasks, ok := along(op, r.Axes, nil, in, out)
		for i := range tasks {
			v := &tasks[i].Out
			v.DType, v.Offset = formats.Int64, out.Offset+2*(v.Offset-out.Offset) // an index is as long as two floats
		}
		return tasks, ok
	default:
		return nil, false
	}
}

// meanFactor returns what turns a sum of so many elements, read without their scale, into their mean.
func meanFactor(in Operand, count int) float32 {
	if in.IsQuantized() {
		return float32(float64(in.Scale) / float64(count))
	}
	return float32(1 / float64(count))
}

func softmax(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	s, kind := op.(opr.Softmax), task.Softmax
	if s.Log {
		kind = task.LogSoftmax
	}
	return along(task.Reduce{Kind: kind}, []int{s.Axis}, nil, in, out)
}

func normalize(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	n := op.(opr.Normalize)
	return along(task.Reduce{Kind: task.Normalize, Epsilon: n.Epsilon}, n.Axes, n.Post, in, out)
}

func along(op task.Reduce, axes []int, post []opr.PostOp, in []Operand, out Operand) ([]task.Task, bool) {
	marks := make([]bool, len(out.Shape))
	for _, axis := range axes {
		marks[axis] = true
	}
	if !out.DType.IsFloat() && !out.IsQuantized() {
		return nil, false
	}
	return chained(in[0], post, in, out).quantize().fitted(marks, func(d draft, marked [4]bool) (task.Task, bool) {
		op.Axes = marked
		return d.task(op)
	})
}

// matMul puts the batch at N and H, and each matrix's rows and columns at W and C.
func matMul(_ graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	rank := len(out.Shape)
	stretched := func(o Operand) Operand {
		return o.stretched(append(out.Shape[:rank-2:rank-2], o.Shape[len(o.Shape)-2:]...))
	}
	d := draft{source: stretched(in[0]), others: []Operand{stretched(in[1])}, out: out}
	if in[0].IsQuantized() {
		d.post = []task.PostOp{{Func: string(opr.Mul), Alpha: in[0].Scale * in[1].Scale}}
	}
	if in[0].IsQuantized() && in[0].Shape[len(in[0].Shape)-1] > task.MaxByteDepth {
		return nil, false
	}
	return d.peeled(append(make([]bool, rank-2), true, true), product)
}

func product(d draft) (task.Task, bool) {
	for outer := 0; len(d.out.Shape) > 4; {
		if outer+3 == len(d.out.Shape) {
			return task.Task{}, false
		}
		var ok bool
		if d, ok = d.merged(outer); !ok {
			outer++
		}
	}
	t, ok := d.task(task.MatMul{})
	if !d.out.DType.InFloat32() {
		t, ok = viewed(task.ExactMatMul{}, d.out, d.source, d.others[0]), true
	}
	order := task.Index{formats.N, formats.W, formats.C, formats.H}
	ok = ok && t.All(0, func(v *task.View) bool { return v.Block == 1 })
	return t.Change(0, func(v *task.View) { *v = v.Permuted(order) }), ok
}
