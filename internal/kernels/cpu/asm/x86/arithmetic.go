package x86

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// The immediates of roundps. Each also suppresses the inexact exception.
const (
	toNearest = 8 + iota
	downward
	upward
)

var unaries = [...]struct {
	op  *opcode
	imm uint8
}{
	asm.Sqrt:    {op: sqrtps},
	asm.Round:   {roundps, toNearest},
	asm.Floor:   {roundps, downward},
	asm.Ceil:    {roundps, upward},
	asm.ToInt:   {op: cvtps2dq},
	asm.ToFloat: {op: cvtdq2ps},
}

var binaries = [...]*opcode{
	asm.Add:       addps,
	asm.Sub:       subps,
	asm.Mul:       mulps,
	asm.Div:       divps,
	asm.Min:       minps,
	asm.Max:       maxps,
	asm.MaxNumber: maxps,
	asm.And:       andps,
	asm.Or:        orps,
	asm.Xor:       xorps,
	asm.AddInt:    paddd,
	asm.SubInt:    psubd,
}

func (a *assembler) Unary(op asm.Unary, dst, x asm.Vec) {
	if op == asm.Move {
		a.move(a.vec(dst), direct(a.vec(x)))
	} else if a.InRange("unary operation", int(op), 0, len(unaries)-1) {
		a.unary(unaries[op].op, a.vec(dst), direct(a.vec(x)), unaries[op].imm)
	}
}

func (a *assembler) Binary(op asm.Binary, dst, x asm.Vec, y asm.Operand) {
	if a.InRange("binary operation", int(op), 0, len(binaries)-1) {
		a.binary(binaries[op], a.vec(dst), a.vec(x), a.factor(y), 0)
	}
}

func (a *assembler) MulAdd(acc, x asm.Vec, y asm.Operand) {
	sum := a.vec(acc)
	if a.sse {
		a.binary(mulps, sseScratch, a.vec(x), a.factor(y), 0)
		a.binary(addps, sum, sum, direct(sseScratch), 0)
		return
	}
	a.emit(&instruction{op: fmadd231ps, width: a.width, reg: sum, vvvv: a.vec(x), rm: a.factor(y), mask: a.productMask})
}

func (a *assembler) Masked(mask uint32, body func()) {
	if !a.avx512 {
		a.Failf("no masks")
		return
	}
	a.productMask = a.mask(uint64(mask))
	body()
	a.productMask = 0
}

func (a *assembler) LowerHalf(body func()) {
	whole := a.width
	a.width = min(whole, ymm)
	body()
	a.width = whole
}

func (a *assembler) Horner(dst, x asm.Vec, y asm.Operand) {
	d, addend := a.vec(dst), a.source(y)
	if !a.sse {
		a.emit(&instruction{op: fmadd213ps, width: a.width, reg: d, vvvv: a.vec(x), rm: addend})
		return
	}
	if addend.is(d) {
		a.move(sseScratch, addend)
		addend = direct(sseScratch)
	}
	a.binary(mulps, d, d, direct(a.vec(x)), 0)
	a.binary(addps, d, d, addend, 0)
}

func (a *assembler) Shift(dst, x asm.Vec, bits int) {
	d, src := a.vec(dst), direct(a.vec(x))
	op := pslld
	switch {
	case bits == 0:
		a.move(d, src)
		return
	case bits <= -32 || bits >= 32:
		a.zero(d)
		return
	case bits < 0:
		op, bits = psrld, -bits
	}
	if a.sse {
		a.move(d, src)
		src = direct(d)
	}
	a.emit(&instruction{op: op, width: a.width, reg: op.digit, vvvv: d, rm: src, imm: uint8(bits)})
}
