package solver

import (
	"iter"
	"math"
	"math/bits"
)

// A label numbers one of a tensor's own labels, from 0.
type label = uint8

// maxLabels is how many labels a tensor may have.
const maxLabels = 32

// A labelSet is a set of one tensor's labels.
type labelSet uint32

func only(l label) labelSet { return 1 << l }

func (s labelSet) has(l label) bool { return s&only(l) != 0 }
func (s labelSet) len() int         { return bits.OnesCount32(uint32(s)) }
func (s labelSet) first() label     { return label(bits.TrailingZeros32(uint32(s))) }

func (s labelSet) all() iter.Seq[label] {
	return func(yield func(label) bool) {
		for rest := s; rest != 0 && yield(rest.first()); rest &= rest - 1 {
		}
	}
}

// inf is the cost of what cannot be done.
var inf = math.Inf(1)

func fill(costs []float64, value float64) {
	for i := range costs {
		costs[i] = value
	}
}

// least returns the smallest of costs, or inf if there are none.
func least(costs []float64) float64 {
	low := inf
	for _, c := range costs {
		low = min(low, c)
	}
	return low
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
