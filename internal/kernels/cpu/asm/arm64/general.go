package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

func (a *assembler) Arg(dst asm.Reg, i int) {
	a.CheckArg(i)
	a.emit(ldr.encode(args, int64(8*i)) | opcode(a.overwrite(dst)))
}

func (a *assembler) Address(dst asm.Reg, m asm.Mem) {
	from, step, _ := a.anchors.find(a.base(m.Base), int64(m.Disp), fitsAdd)
	a.addConstant(a.overwrite(dst), from, step)
}

func (a *assembler) Indirect(dst, base asm.Reg, m asm.Mem) {
	a.emit(a.accessAt(ldrsw, m) | opcode(scratch))
	a.emit(addRegister | fields(a.overwrite(dst), a.base(base), scratch))
}

func (a *assembler) Loop(counter asm.Reg, n int, body func()) {
	if !a.CheckLoop(counter, n) || n == 1 {
		body()
		return
	}
	a.moveConstant(a.overwrite(counter), int64(n))
	// The head is also reached from the end of the body, with other anchors. What follows
	// the loop is reached from there alone.
	a.anchors = anchors{}
	head := len(a.code)
	body()
	a.countDown(a.overwrite(counter), head)
}

func (a *assembler) IfAny([]asm.Mem, func()) { a.Failf("no branches") }

func (a *assembler) Prefetch(m asm.Mem) { a.emit(a.accessAt(prfm, m)) }
