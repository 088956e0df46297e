package codegen

import (
	"cmp"

	"github.com/layoutopt/layoutopt/internal/base/raw"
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
func (b *Builder) Bytes() int {
	return b.reserved + b.shared.bytes + b.Threads*b.program.scratch + b.heap
}

// stopped reports whether building has to end, for lack of memory or of time.
func (b *Builder) stopped() bool {
	return b.MaxBytes > 0 && int64(b.Bytes()) > b.MaxBytes || b.ctx.Err() != nil
}

// charge counts memory before it is allocated, and reports whether it may be.
func (b *Builder) charge(bytes int) bool {
	b.heap += bytes
	return !b.stopped()
}

// checkAhead stops the building now, if memory that will be taken in pieces is too much as a whole.
func (b *Builder) checkAhead(bytes int) {
	if b.charge(bytes) {
		b.heap -= bytes
	}
}

// Measure is Finish that loads and packs nothing, so its program can only tell its scratch. It also
// returns how much more the code takes than Bytes has estimated.
func (b *Builder) Measure() (_ *Program, more int, err error) {
	sizes, errs := make([]int, len(b.routines)), make([]error, len(b.routines))
	inParallel(len(sizes), func(i int) {
		var code []byte
		if errs[i] = b.ctx.Err(); errs[i] == nil {
			code, errs[i] = b.routines[i].generate()
		}
		sizes[i] = task.RoundUp(len(code), raw.CacheLine)
	})
	for _, size := range sizes {
		more += size - routineBytes
	}
	return &Program{scratch: b.program.scratch}, max(more, 0), cmp.Or(errs...)
}
