// Package lower turns operators into kernel tasks. The cost models and every back end go
// through it, so they cannot disagree about what a node asks for.
package lower

import (
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/kernels"
	"github.com/layoutopt/layoutopt/opr"
)

// Operand is a tensor as it lies in memory, perhaps inside another.
type Operand struct {
	graph.Encoding
	formats.Layout
	// The rest are as in kernels.View.
	Data   []byte
	Buffer kernels.Buffer
	Offset int
	Strip  int
}

// Whole returns a type as an operand with no gaps.
func Whole(t graph.Type, buffer kernels.Buffer) Operand {
	return Operand{Encoding: t.Encoding, Layout: t.Layout(), Buffer: buffer}
}

// Dense returns each type as a whole operand, in a buffer of its own from first on.
func Dense(types []graph.Type, first kernels.Buffer) []Operand {
	operands := make([]Operand, len(types))
	for i, t := range types {
		operands[i] = Whole(t, first+kernels.Buffer(i))
	}
	return operands
}

// Tasks returns the independent tasks that compute op's output, or false if no kernel can.
// It takes time in proportion to the channels at most, never to the weights or the elements.
// An empty output takes no task.
func Tasks(op graph.Op, in []Operand, out Operand) ([]kernels.Task, bool) {
	if out.Shape.Size() == 0 {
		return nil, true
	}
	if concat, ok := op.(opr.Concat); ok {
		if parts, ok := Parts(concat, in, out); ok {
			return copyParts(in, parts)
		}
	}
	for _, o := range in {
		if _, moves := op.(opr.Mover); o.Shape.Size() == 0 && !moves {
			return nil, false
		}
	}
	task := ruleOf(op).task
	if task == nil {
		return nil, false
	}
	t, ok := task(op, in, out)
	return []kernels.Task{t}, ok
}
