package x86

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// loopAlignment is the size of the windows in which instructions are fetched.
const loopAlignment = 32

func (a *assembler) Arg(dst asm.Reg, i int) {
	a.CheckArg(i)
	a.loadArg(a.reg(dst), i)
	a.anchor = asm.Mem{}
}

func (a *assembler) loadArg(dst register, i int) {
	if a.tmms != nil {
		a.Failf("an argument is read after the tile registers are configured")
	}
	a.general(mov, dst, operand{place: inMemory, reg: args, disp: int32(8 * i)})
}

func (a *assembler) Address(dst asm.Reg, m asm.Mem) {
	d, address := a.reg(dst), a.mem(m)
	a.anchor = asm.Mem{}
	switch {
	case address.place == inMemory && address.reg == d:
		if address.disp != 0 {
			a.addConstant(d, address.disp)
		}
	case address.place == inMemory && address.disp == 0:
		a.general(mov, d, direct(address.reg))
	default:
		a.general(lea, d, address)
	}
}

func (a *assembler) Indirect(dst, base asm.Reg, m asm.Mem) {
	d := a.reg(dst)
	if base != dst && base != asm.Pool {
		a.general(movsxd, d, a.mem(m))
		a.anchor = asm.Mem{}
		a.general(add, d, direct(a.reg(base)))
		return
	}
	a.general(movsxd, scratch, a.mem(m))
	a.Address(dst, asm.Mem{Base: base})
	a.general(add, d, direct(scratch))
}

func (a *assembler) Loop(counter asm.Reg, n int, body func()) {
	if !a.CheckLoop(counter, n) || n == 1 {
		body()
		return
	}
	a.moveConstant(a.reg(counter), int64(n))
	a.countDown(a.reg(counter), body)
}

func (a *assembler) LoopBy(counter asm.Reg, n asm.Number, body func()) {
	c := a.reg(counter)
	a.loadNumber(c, n)
	a.addConstant(c, 0) // for the flags
	a.skipIfZero(func() { a.countDown(c, body) })
	a.anchor = asm.Mem{}
}

func (a *assembler) countDown(c register, body func()) {
	head, loops := len(a.code), a.loops
	a.anchor = asm.Mem{}
	body()
	if a.loops == loops { // it is innermost
		head = a.align(head, loopAlignment)
	}
	a.general(dec, dec.digit, direct(c))
	a.jumpIfNotZero(head)
	a.loops++
}

func (a *assembler) IfAny(words []asm.Mem, body func()) {
	a.moveConstant(scratch, 0)
	for _, m := range words {
		if m.Number != 0 || m.Disp != int(int32(m.Disp)) { // those need the scratch register
			a.Failf("cannot test a far address")
		}
		a.general(or32, scratch, a.mem(m))
	}
	a.anchor = asm.Mem{}
	a.skipIfZero(body)
	a.anchor = asm.Mem{}
}

func (a *assembler) Prefetch(m asm.Mem) { a.general(prefetcht0, prefetcht0.digit, a.mem(m)) }
