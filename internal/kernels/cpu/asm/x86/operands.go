package x86

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

const (
	rax register = iota
	rcx
	rdx
	rbx
	_ // rsp
	_ // rbp
	rsi
	rdi
	r8
	r9
	r10
	r11
	r12
	r13
	r14
	r15
)

// The assembler's own registers. R12 and R13 make the longest addresses.
const (
	scratch    = r12
	args       = r13
	sseScratch = register(0) // xmm0, which blendvps reads
)

// generals starts with the registers that need no prefix bit.
var generals = [asm.Regs]register{rax, rcx, rdx, rbx, rsi, rdi, r8, r9, r10, r11, r14, r15}

func (a *assembler) reg(r asm.Reg) register {
	if !a.CheckReg(r) {
		return scratch
	}
	return generals[r]
}

func (a *assembler) vec(v asm.Vec) register {
	a.CheckVec(v)
	if a.sse {
		v++
	}
	return register(v)
}

// mem returns m as an operand. A far one is formed in scratch, and lasts until the next.
func (a *assembler) mem(m asm.Mem) operand {
	const poolReach = 1 << 30 // leaves the rest of an int32 for the length of the code
	if m.Base == asm.Pool {
		a.InRange("offset in the constant pool", m.Disp, -poolReach, poolReach)
		return operand{place: inPool, disp: int32(m.Disp)}
	}
	base := a.reg(m.Base)
	if m.Number != 0 {
		a.InRange("displacement beside a number", m.Disp, math.MinInt32, math.MaxInt32)
		anchor := asm.Mem{Base: m.Base, Number: m.Number}
		if a.anchor != anchor {
			a.loadNumber(scratch, m.Number)
			a.general(add, scratch, direct(base))
			a.anchor = anchor
		}
		return operand{place: inMemory, reg: scratch, disp: int32(m.Disp)}
	}
	if m.Disp == int(int32(m.Disp)) {
		return operand{place: inMemory, reg: base, disp: int32(m.Disp)}
	}
	a.anchor = asm.Mem{}
	a.moveConstant(scratch, int64(m.Disp))
	a.general(add, scratch, direct(base))
	return operand{place: inMemory, reg: scratch}
}

func (a *assembler) loadNumber(dst register, n asm.Number) {
	a.loadArg(dst, asm.NumbersArg)
	a.general(mov, dst, operand{place: inMemory, reg: dst, disp: int32(n.Offset())})
}

// source accepts a Vec or a Mem.
func (a *assembler) source(o asm.Operand) operand {
	switch o := o.(type) {
	case asm.Vec:
		return direct(a.vec(o))
	case asm.Mem:
		return a.mem(o)
	}
	a.Failf("cannot take an operand of type %T here", o)
	return operand{}
}

// factor accepts the last operand of MulAdd, Dot or Binary.
func (a *assembler) factor(o asm.Operand) operand {
	if splat, ok := o.(asm.Splat); ok && a.avx512 {
		m := a.mem(asm.Mem(splat))
		m.broadcast = true
		return m
	}
	return a.source(o)
}

// isAligned reports whether SSE arithmetic is sure to accept o.
func isAligned(o operand) bool {
	return o.place == inRegister || o.place == inPool && o.disp%int32(xmm) == 0
}
