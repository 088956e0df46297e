package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// viewed returns the task of operands that have at most four axes, whatever their types.
func viewed(op task.Op, out Operand, in ...Operand) task.Task {
	return task.Task{Op: op, In: lists.Map(in, Operand.view), Out: out.view()}
}

// typed returns the rule of an elementwise operator that works in its operands' own types.
func typed(op task.Op) rule {
	return rule{perImage: true, strided: all, anyVolume: true, tasks: func(_ graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
		d := draft{source: in[0].stretched(out.Shape), out: out}
		for _, o := range in[1:] {
			d.add(o.stretched(out.Shape))
		}
		return d.fitted(nil, func(d draft, _ [4]bool) (task.Task, bool) {
			return viewed(op, d.out, append([]Operand{d.source}, d.others...)...), true
		})
	}}
}

// cast leaves to the vector kernels what they can convert. They read a bool as the byte that it is.
func cast(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	from := in[0]
	if from.DType == formats.Bool {
		from.DType = formats.Uint8
	}
	if out.DType.InFloat32() && numeric(from.DType) {
		t, ok := convert(op, []Operand{from}, out)
		return []task.Task{t}, ok
	}
	return typed(task.Cast{}).tasks(op, in, out)
}

func narrow(n opr.Narrow) rule {
	return typed(task.Cast{Bits: 8 * n.To.Size(), Signed: !n.To.IsUnsigned()})
}

// exactReduce takes what the float32 kernels would round or cannot read.
func exactReduce(r opr.Reduce, in, out Operand) ([]task.Task, bool) {
	marks := make([]bool, len(in.Shape))
	for _, axis := range r.Axes {
		marks[axis] = true
	}
	if in.Block > 1 || out.Block > 1 || in.IsQuantized() || in.DType == formats.Float16 || in.DType.Size() == 1 && r.Mode == opr.ReduceProd ||
		in.DType == formats.Bool && r.Mode == opr.ReduceMean {
		return nil, false
	}
	return draft{source: in, out: out}.fitted(marks, func(d draft, axes [4]bool) (task.Task, bool) {
		return viewed(task.ExactReduce{Kind: task.Reduction(r.Mode), Axes: axes, Last: r.Last}, d.out, d.source), true
	})
}
