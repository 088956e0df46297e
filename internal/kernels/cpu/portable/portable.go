// Package portable runs any task in plain Go, in any layout. It serves processors that have no
// assembler, systems that refuse executable pages, and the rare task that no generator takes.
package portable

import "github.com/layoutopt/layoutopt/internal/kernels/task"

// Call computes one tile of a task. buffers holds the memory by number, and scratch is its own
// to spoil. It allocates nothing unless it fails.
type Call func(buffers [][]byte, scratch []byte) error

// Kernel is a task whose constants have been prepared.
type Kernel struct {
	// Bind returns the call for a tile of the task.
	Bind func(tile task.Task) Call
	// Scratch is the bytes of scratch that a call needs.
	Scratch int
}

// WeightBytes returns the memory that Conv takes for its own copy of a task's weights.
func WeightBytes(t *task.Task) int {
	if op, ok := t.Op.(task.Conv); ok && (t.Integers() || !isInOrder(op)) {
		return 4 * op.Outputs * (op.Inputs / op.Groups) * op.Taps()
	}
	return 0
}

// Conv prepares a convolution. The kernel keeps the task's weights, and reads them when it runs.
func Conv(t task.Task) Kernel {
	op := t.Op.(task.Conv)
	if t.Integers() {
		return newConv(op, integerWeights(op))
	}
	return newConv(op, floatWeights(op))
}

// Copy prepares a task.Copy.
func Copy(task.Task) Kernel { return Kernel{bindCopy, lineScratch} }

// Map prepares a task.Map.
func Map(task.Task) Kernel { return Kernel{bindMap, lineScratch} }

// MatMul prepares a task.MatMul.
func MatMul(task.Task) Kernel { return Kernel{bindMatMul, lineScratch} }

// Pool prepares a task.Pool.
func Pool(task.Task) Kernel { return Kernel{bindPool, lineScratch} }

// Reduce prepares a task.Reduce.
func Reduce(task.Task) Kernel { return Kernel{bindReduce, lineScratch} }

// Table prepares a task.Table.
func Table(task.Task) Kernel { return Kernel{bindTable, 0} }

// Loop prepares a task.Loop.
func Loop(t task.Task) Kernel {
	run, size := t.Op.(task.Loop).Run, t.Out.Shape[task.W]*t.Out.DType.Size()
	return Kernel{Bind: func(tile task.Task) Call {
		return func(buffers [][]byte, _ []byte) (err error) {
			var in [4][]byte
			for i := range tile.In {
				in[i] = memory(&tile.In[i], buffers)[:tile.In[i].Span()]
			}
			for row := 0; row < tile.Out.Shape[task.H] && err == nil; row++ {
				err = run(tile.Origin[task.H]+row, memory(&tile.Out, buffers)[row*size:][:size], in)
			}
			return err
		}
	}}
}
