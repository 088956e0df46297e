package x86

import (
	"crypto/subtle"
	"encoding/binary"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

func (a *assembler) Lookup(vectors []asm.Vec, table *[256]byte, spare []asm.Vec) {
	switch {
	case !a.CheckLookup(vectors, spare):
	case a.Traits().FastLookup && a.width == zmm:
		a.lookUpByPermutes(vectors, table, spare)
	default:
		a.lookUpByShuffles(vectors, table, spare)
	}
}

// lookUpByPermutes reads each half of the table with one permute, and lets the top bit choose.
func (a *assembler) lookUpByPermutes(vectors []asm.Vec, table *[256]byte, spare []asm.Vec) {
	var quarters [4]register
	for i := range quarters {
		var words [routine.MaxLanes]uint32
		for j := range words {
			words[j] = binary.LittleEndian.Uint32(table[int(zmm)*i+4*j:])
		}
		quarters[i] = a.vec(spare[i])
		a.move(quarters[i], a.mem(a.Const(words[:]...)))
	}
	upper := a.vec(spare[len(quarters)])
	for _, v := range vectors {
		lower := a.vec(v)
		a.unary(pmovb2m, scratchMask, direct(lower), 0)
		a.move(upper, direct(lower))
		a.binary(permi2b, lower, quarters[0], direct(quarters[1]), 0)
		a.binary(permi2b, upper, quarters[2], direct(quarters[3]), 0)
		a.emit(&instruction{op: movdqu8, width: zmm, reg: lower, rm: direct(upper), mask: scratchMask})
	}
}

// lookUpByShuffles sums sixteen shuffles by exclusive or. A shuffle reads 16 entries, and gives 0 for a negative
// index. So with an index that drops by 16 each time, a byte meets every row of its half of the table
// up to its own, and each row holds its difference from the one before.
func (a *assembler) lookUpByShuffles(vectors []asm.Vec, table *[256]byte, spare []asm.Vec) {
	row, shuffled, step := a.vec(spare[0]), a.vec(spare[1]), a.vec(spare[2])
	lower, upper := spare[3:][:len(vectors)], spare[3+len(vectors):]
	a.move(step, a.mem(a.Const(0x10101010)))
	for i, v := range vectors {
		a.move(a.vec(lower[i]), direct(a.vec(v)))
		a.binary(xorps, a.vec(upper[i]), a.vec(v), a.mem(a.Const(0x80808080)), 0)
	}
	for first := 0; first < len(table); first += 16 {
		entries, indices := [16]byte(table[first:]), [][]asm.Vec{lower, upper}[first/128]
		if first%128 > 0 {
			subtle.XORBytes(entries[:], entries[:], table[first-16:first])
		}
		a.move(row, a.mem(a.ConstBytes(entries)))
		for i, v := range vectors {
			index, sum := a.vec(indices[i]), a.vec(v)
			if first%128 > 0 {
				a.binary(psubsb, index, index, direct(step), 0)
			}
			if first == 0 {
				a.binary(pshufb, sum, row, direct(index), 0)
				continue
			}
			a.binary(pshufb, shuffled, row, direct(index), 0)
			a.binary(xorps, sum, sum, direct(shuffled), 0)
		}
	}
}
