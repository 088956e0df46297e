package x86

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

// blockLanes is the number of lanes in 128 bits, within which shuffles are cheap.
const blockLanes = 4

// fitsVEX reports whether an instruction without an EVEX form can work on these registers.
func (a *assembler) fitsVEX(x, y, z register) bool { return a.width < zmm && x|y|z < 16 }

func (a *assembler) Select(dst, test, ifSet, ifClear asm.Vec) {
	d, t, set, unset := a.vec(dst), a.vec(test), a.vec(ifSet), a.vec(ifClear)
	switch {
	case a.sse && d == set:
		// blendvps keeps its destination where the test fails, so invert the test.
		a.binary(pcmpeqd, sseScratch, sseScratch, direct(sseScratch), 0)
		a.binary(xorps, sseScratch, sseScratch, direct(t), 0)
		a.binary(blendvps, d, d, direct(unset), 0)
	case a.sse:
		a.move(sseScratch, direct(t))
		a.binary(blendvps, d, unset, direct(set), 0)
	case a.fitsVEX(d, set, unset) && t < 16:
		a.binary(vblendvps, d, unset, direct(set), uint8(t)<<4)
	default:
		a.unary(pmovd2m, scratchMask, direct(t), 0)
		a.emit(&instruction{op: blendmps, width: a.width, reg: d, vvvv: unset, rm: direct(set), mask: scratchMask})
	}
}

func (a *assembler) Blend(dst, ifClear asm.Vec, ifSet asm.Operand, mask uint32) {
	d, unset, set := a.vec(dst), a.vec(ifClear), a.source(ifSet)
	all := uint32(1)<<a.Lanes() - 1
	mask &= all
	switch {
	case mask == 0:
		a.move(d, direct(unset))
	case mask == all:
		a.move(d, set)
	case a.fitsVEX(d, unset, set.reg):
		a.binary(blendps, d, unset, set, uint8(mask))
	default:
		a.emit(&instruction{op: blendmps, width: a.width, reg: d, vvvv: unset, rm: set, mask: a.mask(uint64(mask))})
	}
}

func (a *assembler) Pick(dst asm.Vec, src asm.Operand, from []int) {
	if a.CheckPick(dst, src, from) {
		d := a.vec(dst)
		a.permute(d, a.source(src), from, d)
	}
}

// permute is Pick with a register for the indices, which must not be src.
func (a *assembler) permute(dst register, src operand, from []int, indices register) {
	if routine.Picks(from, func(i int) int { return i }) {
		a.move(dst, src)
		return
	}
	if order, ok := blockOrder(from); ok {
		a.unary(pshufd, dst, src, order)
		return
	}
	var words [routine.MaxLanes]uint32
	for i, lane := range from {
		words[i] = uint32(max(lane, 0))
	}
	a.move(indices, a.mem(a.Const(words[:len(from)]...)))
	a.binary(permps, dst, indices, src, 0)
}

// blockOrder returns the immediate of pshufd, if from shuffles every block alike and in place.
func blockOrder(from []int) (order uint8, ok bool) {
	for i, lane := range from {
		if lane >= 0 {
			order |= uint8(lane%blockLanes) << (i % blockLanes * 2)
		}
	}
	return order, routine.Picks(from, func(i int) int {
		return i - i%blockLanes + int(order>>(i%blockLanes*2)&3)
	})
}

func (a *assembler) Transpose(rows []asm.Vec, spare asm.Vec) ([]asm.Vec, asm.Vec) {
	return a.TransposeBy(a.unzip, rows, spare)
}

// unzip is a routine.Unzip.
func (a *assembler) unzip(distance int, even, first, second asm.Vec) {
	d, x, y := a.vec(even), a.vec(first), a.vec(second)
	op, evens, odds := shufps, uint8(0b10_00_10_00), uint8(0b11_01_11_01)
	switch {
	case distance < blockLanes:
	case a.width == zmm:
		op = shuff32x4
	case a.fitsVEX(d, x, y):
		op, evens, odds = perm2f128, 0x20, 0x31
	default:
		op, evens, odds = shuff32x4, 0b00, 0b11
	}
	a.binary(op, d, x, direct(y), evens)
	a.binary(op, x, x, direct(y), odds)
}
