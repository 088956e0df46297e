package lower

import (
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

func recurrent(op graph.Op, in []Operand, out Operand) (task.Task, bool) {
	r := op.(opr.Recurrent)
	activations := r.Activations
	if len(activations) == 0 {
		activations = r.Cell.Activations()
	}
	return viewed(task.Recurrent{
		Cell: string(r.Cell), Weight: graph.Elements[float32](r.Weight),
		ResetBias: graph.Elements[float32](r.ResetBias), Peepholes: graph.Elements[float32](r.Peepholes),
		Activations: chained(in[0], activations, nil, out).post,
		Clip:        r.Clip, Coupled: r.Coupled, Reverse: r.Reverse, Lengths: len(in) == 3,
	}, out, in...), true
}
