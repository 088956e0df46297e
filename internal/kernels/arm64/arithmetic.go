package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/vasm"

var unaries = [...]opcode{
	vasm.Sqrt:    fsqrt,
	vasm.Round:   frintn,
	vasm.Floor:   frintm,
	vasm.Ceil:    frintp,
	vasm.ToInt:   fcvtns,
	vasm.ToFloat: scvtf,
}

var binaries = [...]opcode{
	vasm.Add:       fadd,
	vasm.Sub:       fsub,
	vasm.Mul:       fmul,
	vasm.Div:       fdiv,
	vasm.Min:       fmin,
	vasm.Max:       fmax,
	vasm.MaxNumber: fmaxnm,
	vasm.And:       and,
	vasm.Or:        orr,
	vasm.Xor:       eor,
	vasm.AddInt:    add,
	vasm.SubInt:    sub,
}

func (a *assembler) Unary(op vasm.Unary, dst, x vasm.Vec) {
	if op == vasm.Move {
		a.move(a.vec(dst), a.vec(x))
	} else if a.InRange("unary operation", int(op), 0, len(unaries)-1) {
		a.unary(unaries[op], a.vec(dst), a.vec(x))
	}
}

func (a *assembler) Binary(op vasm.Binary, dst, x vasm.Vec, y vasm.Operand) {
	if a.InRange("binary operation", int(op), 0, len(binaries)-1) {
		a.binary(binaries[op], a.vec(dst), a.vec(x), a.whole(y))
	}
}

func (a *assembler) MulAdd(acc, x vasm.Vec, y vasm.Operand) {
	a.accumulate(fmla, fmlaElement, acc, x, y)
}

// Horner takes two roundings, since FMLA can only add to its destination.
func (a *assembler) Horner(dst, x vasm.Vec, y vasm.Operand) {
	d, addend := a.vec(dst), a.whole(y)
	product := d
	if addend == d {
		product = scratchVec
	}
	a.binary(fmul, product, d, a.vec(x))
	a.binary(fadd, d, product, addend)
}

// accumulate emits byVector, or byElement if y is a Lane.
func (a *assembler) accumulate(byVector, byElement opcode, acc, x vasm.Vec, y vasm.Operand) {
	if l, ok := y.(vasm.Lane); ok {
		a.byWord(byElement, a.vec(acc), a.vec(x), a.laneOf(l), l.Index)
	} else {
		a.binary(byVector, a.vec(acc), a.vec(x), a.whole(y))
	}
}

func (a *assembler) Shift(dst, x vasm.Vec, bits int) {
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
