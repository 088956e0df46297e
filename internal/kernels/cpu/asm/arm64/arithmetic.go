package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

var unaries = [...]opcode{
	asm.Sqrt:    fsqrt,
	asm.Round:   frintn,
	asm.Floor:   frintm,
	asm.Ceil:    frintp,
	asm.ToInt:   fcvtns,
	asm.ToFloat: scvtf,
}

var binaries = [...]opcode{
	asm.Add:       fadd,
	asm.Sub:       fsub,
	asm.Mul:       fmul,
	asm.Div:       fdiv,
	asm.Min:       fmin,
	asm.Max:       fmax,
	asm.MaxNumber: fmaxnm,
	asm.And:       and,
	asm.Or:        orr,
	asm.Xor:       eor,
	asm.AddInt:    add,
	asm.SubInt:    sub,
}

func (a *assembler) Unary(op asm.Unary, dst, x asm.Vec) {
	if op == asm.Move {
		a.move(a.vec(dst), a.vec(x))
	} else if a.InRange("unary operation", int(op), 0, len(unaries)-1) {
		a.unary(unaries[op], a.vec(dst), a.vec(x))
	}
}

func (a *assembler) Binary(op asm.Binary, dst, x asm.Vec, y asm.Operand) {
	if a.InRange("binary operation", int(op), 0, len(binaries)-1) {
		a.binary(binaries[op], a.vec(dst), a.vec(x), a.whole(y))
	}
}

func (a *assembler) MulAdd(acc, x asm.Vec, y asm.Operand) {
	a.accumulate(fmla, fmlaElement, acc, x, y)
}

func (*assembler) LowerHalf(body func()) { body() }

func (a *assembler) Masked(uint32, func()) { a.Failf("no masks") }

// Horner takes two roundings, since FMLA can only add to its destination.
func (a *assembler) Horner(dst, x asm.Vec, y asm.Operand) {
	d, addend := a.vec(dst), a.whole(y)
	product := d
	if addend == d {
		product = scratchVec
	}
	a.binary(fmul, product, d, a.vec(x))
	a.binary(fadd, d, product, addend)
}

// accumulate emits byVector, or byElement if y is a Lane.
func (a *assembler) accumulate(byVector, byElement opcode, acc, x asm.Vec, y asm.Operand) {
	if l, ok := y.(asm.Lane); ok {
		a.byWord(byElement, a.vec(acc), a.vec(x), a.laneOf(l), l.Index)
	} else {
		a.binary(byVector, a.vec(acc), a.vec(x), a.whole(y))
	}
}

func (a *assembler) Shift(dst, x asm.Vec, bits int) {
	d, src := a.vec(dst), a.vec(x)
	switch {
	case bits == 0:
		a.move(d, src)
	case bits <= -32 || bits >= 32:
		a.Zero(dst)
	case bits < 0:
		a.unary(ushr|opcode(32+bits)<<16, d, src)
	default:
		a.unary(shl|opcode(bits)<<16, d, src)
	}
}

// FlushSubnormals does nothing, since they cost no time here.
func (a *assembler) FlushSubnormals() {}
