package solver

import (
	"iter"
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
