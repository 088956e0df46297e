package routine

import (
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// Unzip emits the code that sets even to the even-numbered parts of x and then of y, and then
// x to the odd-numbered ones. The rows x and y are that distance apart. At distances 1 and 2
// a part is a lane, numbered within its 128 bits; at 4 and 8 it is 128 bits.
type Unzip func(distance int, even, x, y asm.Vec)

// TransposeBy implements Transpose of asm.Assembler, in log2(Lanes) rounds of unzip.
// Each step frees the register that the next one needs.
func (b *Base) TransposeBy(unzip Unzip, rows []asm.Vec, spare asm.Vec) ([]asm.Vec, asm.Vec) {
	if len(rows) != b.traits.Lanes {
		b.Failf("Transpose of %d rows, want %d", len(rows), b.traits.Lanes)
		return rows, spare
	}
	vecs := slices.Concat(rows, []asm.Vec{spare})
	b.CheckDistinct("Transpose", vecs...)
	vecs = slices.Clip(vecs[:len(rows)])
	for distance := 1; distance < len(vecs); distance *= 2 {
		for i := range vecs {
			j := i | distance
			if j != i {
				unzip(distance, spare, vecs[i], vecs[j])
				vecs[i], vecs[j], spare = spare, vecs[i], vecs[j]
			}
		}
	}
	return vecs, spare
}

// Picks reports whether taking each lane i from lane source(i) satisfies the from of a Pick.
func Picks(from []int, source func(i int) int) bool {
	for i, lane := range from {
		if lane >= 0 && lane != source(i) {
			return false
		}
	}
	return true
}
