package arm64

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

func (a *assembler) Select(dst, test, ifSet, ifClear asm.Vec) {
	d, t, set, unset := a.vec(dst), a.vec(test), a.vec(ifSet), a.vec(ifClear)
	switch d {
	case unset:
		a.unary(cmltZero, scratchVec, t)
		a.binary(bit, d, set, scratchVec)
	case set:
		a.unary(cmltZero, scratchVec, t)
		a.binary(bif, d, unset, scratchVec)
	default:
		a.unary(cmltZero, d, t)
		a.binary(bsl, d, set, unset)
	}
}

// Blend starts from one source and inserts the lanes of the other, in at most two steps.
func (a *assembler) Blend(dst, ifClear asm.Vec, ifSet asm.Operand, mask uint32) {
	const all = 1<<lanes - 1
	d, kept := a.vec(dst), a.vec(ifClear)
	temp := d
	if d == kept {
		temp = scratchVec
	}
	inserted := a.source(ifSet, temp, vectorBytes)
	mask &= all
	if d != kept && (d == inserted || bits.OnesCount32(mask) > lanes/2) {
		kept, inserted, mask = inserted, kept, mask^all
	}
	if mask == all {
		a.move(d, inserted)
		return
	}
	a.move(d, kept)
	for half := range 2 {
		pair := mask >> (2 * half) & 3
		switch pair {
		case 0b11:
			a.insert(d, inserted, doubleSize, half)
		case 0b01, 0b10:
			a.insert(d, inserted, wordSize, 2*half+int(pair>>1))
		}
	}
}

// shuffles are the picks that an instruction makes when both its sources are one register.
var shuffles = [...]struct {
	from [lanes]int
	op   opcode
}{
	{[...]int{0, 1, 2, 3}, orr},
	{[...]int{1, 2, 3, 0}, ext | 4<<11},
	{[...]int{2, 3, 0, 1}, ext | 8<<11},
	{[...]int{3, 0, 1, 2}, ext | 12<<11},
	{[...]int{0, 2, 0, 2}, uzp1},
	{[...]int{1, 3, 1, 3}, uzp2},
	{[...]int{0, 0, 1, 1}, zip1},
	{[...]int{2, 2, 3, 3}, zip2},
}

func (a *assembler) Pick(dst asm.Vec, src asm.Operand, from []int) {
	if !a.CheckPick(dst, src, from) {
		return
	}
	d, s := a.vec(dst), a.whole(src)
	for _, shuffle := range &shuffles {
		if routine.Picks(from, func(i int) int { return shuffle.from[i] }) {
			a.binary(shuffle.op, d, s, s)
			return
		}
	}
	var indices [lanes]uint32
	for lane := range lanes {
		if routine.Picks(from, func(int) int { return lane }) {
			a.unary(dup|element(wordSize, lane), d, s)
			return
		}
		indices[lane] = 0x03020100 + 0x04040404*uint32(max(from[lane], 0))
	}
	a.transfer(loads, d, a.Const(indices[:]...), vectorBytes)
	a.binary(tbl, d, s, d)
}

func (a *assembler) Transpose(rows []asm.Vec, spare asm.Vec) ([]asm.Vec, asm.Vec) {
	return a.TransposeBy(func(_ int, even, x, y asm.Vec) {
		a.binary(uzp1, a.vec(even), a.vec(x), a.vec(y))
		a.binary(uzp2, a.vec(x), a.vec(x), a.vec(y))
	}, rows, spare)
}
