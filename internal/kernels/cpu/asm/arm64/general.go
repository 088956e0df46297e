package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

func (a *assembler) Arg(dst asm.Reg, i int) {
	a.CheckArg(i)
	a.emit(ldr.encode(args, int64(8*i)) | opcode(a.overwrite(dst)))
}

func (a *assembler) Address(dst asm.Reg, m asm.Mem) {
	from, step := a.near(m)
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

// LoopBy enters at the loop's end, with one more in the counter.
func (a *assembler) LoopBy(counter asm.Reg, n asm.Number, body func()) {
	c := a.overwrite(counter)
	a.loadNumber(c, n)
	a.addConstant(c, c, 1)
	a.emit(b)
	head := len(a.code)
	a.anchors = anchors{}
	body()
	a.code[head-1] |= opcode(len(a.code) - head + 1)
	a.countDown(c, head)
	a.anchors = anchors{}
}

func (a *assembler) IfAny([]asm.Mem, func()) { a.Failf("no branches") }

func (a *assembler) Prefetch(m asm.Mem) { a.emit(a.accessAt(prfm, m)) }
