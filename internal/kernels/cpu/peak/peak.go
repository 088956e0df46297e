// Package peak measures the most that one core can do.
package peak

import (
	"time"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/jit"
)

// Measure returns one core's peak float32 arithmetic in an instruction set, which it must have, and the
// bytes that it reads and writes when copying tensors too large for its own caches.
func Measure(isa asm.ISA) (gflops, gbPerSecond float64, err error) {
	const bytes = 2 << 20
	from, to := raw.Aligned(bytes), raw.Aligned(bytes)
	copy(from, to) // untouched pages would all be the same one
	gbPerSecond = 2 * bytes / fastest(func() { copy(to, from) })

	if isa == asm.Go {
		return 0, gbPerSecond, nil
	}
	const trips = 20_000
	traits := isa.Traits()
	a, last := jit.NewAssembler(isa, traits.Lanes), asm.Vec(traits.Vecs-1)
	for v := range last + 1 {
		a.Zero(v)
	}
	a.Loop(0, trips, func() {
		for v := range last {
			a.MulAdd(v, last, last)
		}
	})
	code, err := a.Finish()
	if err != nil {
		return 0, 0, err
	}
	loaded, err := jit.Load([][]byte{code})
	if err != nil {
		return 0, 0, err
	}
	var args asm.Args
	gflops = 2 * trips * float64(int(last)*traits.Lanes) / fastest(func() { jit.Call(loaded.Entry(0), &args) })
	return gflops, gbPerSecond, loaded.Close()
}

// fastest returns the nanoseconds of the best of many tries.
func fastest(f func()) float64 {
	best := time.Hour
	for range 100 {
		start := time.Now()
		f()
		best = min(best, time.Since(start))
	}
	return float64(max(best, 1))
}
