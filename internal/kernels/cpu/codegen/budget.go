package codegen

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/sample"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// About what each of these takes while a program is being built.
const (
	callBytes    = 256
	goCallBytes  = 1 << 10
	routineBytes = 4 << 10
)

// Bytes returns the memory that the program needs so far: constants, each thread's scratch,
// and an estimate for its calls, tables and code.
func (b *Builder) Bytes() int { return b.reserved + b.Threads*b.program.scratch + b.heap }

// stopped reports whether building has to end, for lack of memory or of time.
func (b *Builder) stopped() bool {
	return b.MaxBytes > 0 && int64(b.Bytes()) > b.MaxBytes || b.ctx.Err() != nil
}

// take counts memory before it is allocated, and reports whether it may be.
func (b *Builder) take(bytes int) bool {
	b.heap += bytes
	return !b.stopped()
}

// foresee stops the building now, if memory that will be taken in pieces is too much as a whole.
func (b *Builder) foresee(bytes int) {
	if b.take(bytes) {
		b.heap -= bytes
	}
}

// tableBytes returns the size of a task's index tables, which can outgrow its elements.
func tableBytes(t *task.Task) int {
	shape := t.Out.Shape
	switch op := t.Op.(type) {
	case task.Copy:
		others := shape[axisN] + shape[axisC] + shape[axisH] + shape[axisW] - shape[op.Joined]
		return (2*shape[op.Joined] + op.Inputs*others) * int(unsafe.Sizeof(0))
	case task.Resize:
		return (shape[axisH] + shape[axisW]) * int(unsafe.Sizeof(sample.Span{}))
	default:
		return 0
	}
}
