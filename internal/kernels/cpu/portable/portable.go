// Package portable runs any task in plain Go, in any layout. It serves processors that have no
// assembler, systems that refuse executable pages, and the rare task that no generator takes.
package portable

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// Call computes one cut of a task. buffers holds the memory by number, and scratch is its own
// to spoil. It allocates nothing unless it fails.
type Call func(buffers [][]byte, scratch []byte) error

// Kernel is a task whose constants have been prepared.
type Kernel struct {
	// Bind returns the call for a cut of the task.
	Bind func(cut task.Task) Call
	// Scratch is the bytes of scratch that a call needs.
	Scratch int
}

// WeightBytes returns the memory that New takes for its own copy of a task's weights.
func WeightBytes(t *task.Task) int {
	if op, ok := t.Op.(task.Conv); ok && (t.Integers() || op.Window[0].Transposed) {
		return 4 * op.Outputs * (op.Inputs / op.Groups) * op.Taps()
	}
	return 0
}

// New prepares a task. The kernel keeps the task's weights, and reads them when it runs.
func New(t task.Task) Kernel {
	switch op := t.Op.(type) {
	case task.Conv:
		if t.Integers() {
			return newConv(op, integerWeights(op))
		}
		return newConv(op, floatWeights(op))
	case task.Pool:
		return Kernel{bindPool, lineScratch}
	case task.Copy:
		return Kernel{bindCopy, lineScratch}
	case task.Table:
		return Kernel{bindTable, 0}
	case task.Resize, task.Warp:
		return Kernel{bindResample, lineScratch + lineLength*TapBytes}
	case task.Reduce:
		return Kernel{bindReduce, lineScratch}
	case task.MatMul:
		return Kernel{bindMatMul, lineScratch}
	default:
		return Kernel{bindMap, lineScratch}
	}
}
