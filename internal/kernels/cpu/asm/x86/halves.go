package x86

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

func (a *assembler) LoadHalves(h asm.Half, dst asm.Vec, src asm.Operand) {
	if !a.CheckHalf(h) {
		return
	}
	if h == asm.Float16 {
		a.unary(cvtph2ps, a.vec(dst), a.source(src), 0)
		return
	}
	a.unary(pmovzxwd, a.vec(dst), a.source(src), 0)
	a.Shift(dst, dst, 16)
}

func (a *assembler) RoundToHalves(h asm.Half, v asm.Vec) {
	const toNearestEven = 0
	if !a.CheckHalf(h) {
		return
	}
	op := cvtps2ph
	if h == asm.BFloat16 {
		op = cvtneps2bf16
	}
	a.unary(op, a.vec(v), direct(a.vec(v)), toNearestEven)
}
