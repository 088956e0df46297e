package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func elemwise(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	return mapped(op.(opr.Elemwise).Steps, in, out)
}

func mapped(steps []opr.PostOp, in []Operand, out Operand) ([]task.Task, bool) {
	if !out.DType.IsFloat() && !out.IsQuantized() {
		return nil, false
	}
	return chained(in[0].stretched(out.Shape), steps, in, out).quantize().elementwise(task.Map{})
}

// RoundsExactly reports whether every kernel gives the same bits for a mode as the reference does.
func RoundsExactly(m opr.Mode) bool {
	return slices.Contains([]opr.Mode{
		opr.Identity, opr.ReLU, opr.ReLU6, opr.Clip, opr.LeakyReLU, opr.HardSigmoid, opr.HardSwish, opr.Abs, opr.Neg,
		opr.Floor, opr.Ceil, opr.Round, opr.Add, opr.Sub, opr.Mul, opr.Div, opr.Min, opr.Max, opr.PReLU, opr.Mask,
	}, m)
}

// SameInputs reports whether a node reads one value several times, and nothing else.
func SameInputs(inputs []*graph.Value) bool {
	return len(inputs) > 1 && !slices.ContainsFunc(inputs, func(v *graph.Value) bool { return v != inputs[0] })
}

// multiType makes a table of a costly function from a byte to a byte.
func multiType(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	e := op.(opr.ElemwiseMultiType)
	tasks, ok := mapped(e.Steps, in, out)
	if !ok || len(tasks) > 1 {
		return tasks, ok
	}
	t := &tasks[0]
	costly := slices.ContainsFunc(e.Steps, func(p opr.PostOp) bool { return !RoundsExactly(p.Mode) })
	other := func(v task.View) bool { // another operand than the first input
		first := &t.In[0]
		return v.Data != nil || v.Buffer != first.Buffer || v.Offset != first.Offset || v.LineBuffer != first.LineBuffer ||
			v.Shape != first.Shape || v.Strides != first.Strides || v.Block != first.Block || v.DType != first.DType || v.Scale != first.Scale || v.Zero != first.Zero
	}
	if !costly || slices.ContainsFunc(t.In[1:], other) || !in[0].DType.IsByte() || !out.DType.IsByte() {
		return tasks, true
	}
	var bytes, entries [256]byte
	for i := range bytes {
		bytes[i] = byte(i)
	}
	tensor := func(encoding graph.Encoding, data []byte) []*graph.Tensor {
		return []*graph.Tensor{{Type: graph.Type{Encoding: encoding, Shape: []int{1, 1, 1, 1, 1, 1, 1, len(data)}}, Data: data}}
	}
	if e.Eval(slices.Repeat(tensor(in[0].Encoding, bytes[:]), len(in)), tensor(out.Encoding, entries[:])) != nil {
		return nil, false
	}
	t.Op, t.In, t.Post = task.Table{Entries: &entries}, t.In[:1], nil
	return tasks, true
}

func convert(_ graph.Op, in []Operand, out Operand) (task.Task, bool) {
	d := chained(in[0], nil, in, out)
	if out.IsQuantized() {
		d.post = []task.PostOp{{Func: string(opr.Div), Alpha: out.Scale}}
	}
	if _, ok := d.fit(nil); !ok {
		return task.Task{}, false
	}
	return d.task(task.Map{})
}
