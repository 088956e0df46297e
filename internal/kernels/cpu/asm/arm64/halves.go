package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

func (a *assembler) LoadHalves(h asm.Half, dst asm.Vec, src asm.Operand) {
	if a.CheckHalf(h) {
		d := a.vec(dst)
		a.unary([...]opcode{asm.Float16: fcvtl, asm.BFloat16: shll16}[h], d, a.source(src, d, vectorBytes/2))
	}
}

func (a *assembler) RoundToHalves(h asm.Half, v asm.Vec) {
	if a.CheckHalf(h) {
		a.unary([...]opcode{asm.Float16: fcvtn, asm.BFloat16: bfcvtn}[h], a.vec(v), a.vec(v))
	}
}
