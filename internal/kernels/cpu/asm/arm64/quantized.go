package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// widenings lists the steps, each of which doubles the size of an element.
var widenings = [...][]opcode{
	asm.Uint8To32: {uxtl16, uxtl32},
	asm.Int8To32:  {sxtl16, sxtl32},
	asm.Uint8To16: {uxtl16},
	asm.Int8To16:  {sxtl16},
}

func (a *assembler) Widen(w asm.Widening, dst asm.Vec, src asm.Operand) {
	if !a.InRange("widening", int(w), 0, len(widenings)-1) {
		return
	}
	d, steps := a.vec(dst), widenings[w]
	s := a.source(src, d, vectorBytes>>len(steps))
	for _, step := range steps {
		a.unary(step, d, s)
		s = d
	}
}

func (a *assembler) Narrow(src []asm.Vec, signed bool, _ asm.Vec) {
	if !a.CheckNarrow(src) {
		return
	}
	toBytes := sqxtun8
	if signed {
		toBytes = sqxtn8
	}
	a.halve(sqxtn16, src, 1)
	a.halve(toBytes, src, 2)
}

// halve narrows every stride-th vector of src, and packs each two into the first of them.
func (a *assembler) halve(op opcode, src []asm.Vec, stride int) {
	for i := 0; i < len(src); i += 2 * stride {
		d := a.vec(src[i])
		a.unary(op, d, d)
		if i+stride < len(src) {
			a.unary(op|upper, d, a.vec(src[i+stride]))
		}
	}
}

func (a *assembler) Dot(p asm.Product, acc, x asm.Vec, y asm.Operand, temp asm.Vec) {
	if !a.CheckProduct(p) {
		return
	}
	if p == asm.Quads {
		a.accumulate(sdot, sdotElement, acc, x, y)
	} else if p == asm.BFloat16Pairs {
		a.accumulate(bfdot, bfdotElement, acc, x, y)
	} else if l, ok := y.(asm.Lane); ok {
		a.pairsByLane(a.vec(acc), a.vec(x), l)
	} else {
		a.pairs(acc, x, y, temp)
	}
}

func (a *assembler) pairsByLane(sum, x vreg, l asm.Lane) {
	a.InRange("register of a Lane of Pairs", int(l.Vec), 0, 15)
	y := a.laneOf(l)
	if sum != x && sum != y {
		a.byHalf(smlalElement, sum, x, y, 2*l.Index)
		a.byHalf(smlalElement|upper, sum, x, y, 2*l.Index+1)
		return
	}
	a.byHalf(smullElement, scratchVec, x, y, 2*l.Index)
	a.byHalf(smlalElement|upper, scratchVec, x, y, 2*l.Index+1)
	a.binary(add, sum, sum, scratchVec)
}

func (a *assembler) pairs(acc, x asm.Vec, y asm.Operand, temp asm.Vec) {
	a.CheckDistinct("Dot", acc, temp)
	sum, left, high := a.vec(acc), a.vec(x), a.vec(temp)
	if _, ok := y.(asm.Mem); ok {
		a.CheckDistinct("Dot", x, temp)
	}
	right := a.source(y, high, vectorBytes)
	a.binary(smull, scratchVec, left, right)
	a.binary(smull|upper, high, left, right)
	a.binary(addp, scratchVec, scratchVec, high)
	a.binary(add, sum, sum, scratchVec)
}
