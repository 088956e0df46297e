package solver

import "slices"

// A workspace is what the routers of one model share.
type workspace struct {
	steps  int64 // additions and comparisons so far, to charge to the budget
	floats pool[float64]
	bytes  pool[label]
	sets   pool[labelSet]
	table  []float64
}

// scratch returns n values, which are valid until the next call.
func (w *workspace) scratch(n int) []float64 {
	w.table = slices.Grow(w.table[:0], n)
	return w.table[:n]
}

// A pool hands out slices cut from large blocks, in place of the many small
// allocations that a large graph would make.
type pool[T comparable] struct {
	free  []T
	block int
}

func (p *pool[T]) take(n int) []T {
	if n > len(p.free) {
		p.block = min(2*p.block+64, 1<<15)
		p.free = make([]T, max(n, p.block))
	}
	s := p.free[:n:n]
	p.free = p.free[n:]
	return s
}
