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
	return rule{perImage: true, strided: all, task: func(_ graph.Op, in []Operand, out Operand) (task.Task, bool) {
		operands := []Operand{out}
		for _, o := range in {
			operands = append(operands, o.stretched(out.Shape))
		}
		if _, ok := fit(operands, nil); !ok {
			return task.Task{}, false
		}
		return viewed(op, operands[0], operands[1:]...), true
	}}
}

// cast leaves to the vector kernels what they can convert. They read a bool as the byte that it is.
func cast(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	from := in[0]
	if from.DType == formats.Bool {
		from.DType = formats.Uint8
	}
	if out.DType.InFloat32() && numeric(from.DType) {
		return convert(op, []Operand{from}, out)
	}
	return typed(task.Cast{}).task(op, in, out)
}

func narrow(n opr.Narrow) rule {
	return typed(task.Cast{Bits: 8 * n.To.Size(), Signed: !n.To.IsUnsigned()})
}

// exactReduce takes what the float32 kernels would round or cannot read.
func exactReduce(r opr.Reduce, in, out Operand) (task.Task, bool) {
	marks, pair := make([]bool, len(in.Shape)), []Operand{in, out}
	for _, axis := range r.Axes {
		marks[axis] = true
	}
	axes, ok := fit(pair, marks)
	if !ok || in.Block > 1 || out.Block > 1 || in.IsQuantized() || in.DType == formats.Float16 || in.DType.Size() == 1 && r.Mode == opr.ReduceProd ||
		in.DType == formats.Bool && r.Mode == opr.ReduceMean {
		return task.Task{}, false
	}
	return viewed(task.ExactReduce{Kind: task.Reduction(r.Mode), Axes: axes, Last: r.Last}, pair[1], pair[0]), true
}
