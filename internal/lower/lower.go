// Package lower turns operators into kernel tasks. The cost models and every back end go
// through it, so they cannot disagree about what a node asks for.
package lower

import (
	"slices"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
	"github.com/layoutopt/layoutopt/opr"
)

// Operand is a tensor as it lies in memory, perhaps inside another.
type Operand struct {
	graph.Encoding
	formats.Layout
	// The rest are as in task.View.
	Data       []byte
	Buffer     task.Buffer
	Offset     int
	LineBuffer int
}

// Whole returns a type as an operand that is contiguous.
func Whole(t graph.Type, buffer task.Buffer) Operand {
	return Operand{Encoding: t.Encoding, Layout: t.Layout(), Buffer: buffer}
}

// Dense returns each type as a whole operand, in a buffer of its own from first on.
func Dense(types []graph.Type, first task.Buffer) []Operand {
	operands := make([]Operand, len(types))
	for i, t := range types {
		operands[i] = Whole(t, first+task.Buffer(i))
	}
	return operands
}

// Tasks returns the independent tasks that compute op's output, or false if no kernel can.
// It takes time in proportion to the channels, or to a batch of volumes, at most, never to the weights or the elements.
// An empty output takes no task.
func Tasks(op graph.Op, in []Operand, out Operand) ([]task.Task, bool) {
	if out.Shape.Size() == 0 {
		return nil, true
	}
	if concat, ok := op.(opr.Concat); ok {
		if parts, ok := Parts(concat, in, out); ok {
			return copyParts(in, parts)
		}
	}
	for _, o := range in {
		if _, ok := op.(opr.Mover); o.Shape.Size() == 0 && !ok {
			return nil, false
		}
	}
	if looper, ok := op.(opr.Looper); ok {
		if t, ok := loop(looper, in, out); ok {
			return []task.Task{t}, true
		}
	}
	r := ruleOf(op)
	switch {
	case !r.anyVolume && (isReordered(out) || slices.ContainsFunc(in, isReordered)):
		return nil, false
	case r.tasks != nil:
		return r.tasks(op, in, out)
	case r.task == nil:
		return nil, false
	}
	t, ok := r.task(op, in, out)
	return []task.Task{t}, ok
}

// NeedsCPU reports whether op's tasks are those that only the CPU's kernels take: of a window or
// a resampling over a volume, or several for an operator's many axes.
func NeedsCPU(op graph.Op, out Operand, tasks []task.Task) bool {
	switch op.(type) {
	case opr.Convolver, opr.Pooling, opr.Resize:
		return isVolume(out)
	}
	return len(tasks) > 1 && ruleOf(op).tasks != nil
}
