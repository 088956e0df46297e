package arm64

import (
	"math/bits"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

// xreg and vreg are a general and a vector register, numbered as the processor does.
type (
	xreg uint32
	vreg uint32
)

// size is the base-2 logarithm of a number of bytes.
type size uint32

const (
	byteSize size = iota
	halfSize
	wordSize
	doubleSize
	quadSize
)

// sizeWithin returns the largest size of at most that many bytes.
func sizeWithin(bytes int) size { return size(bits.Len(uint(bytes)) - 1) }

func (s size) bytes() int { return 1 << s }

// encoder appends instructions to code.
type encoder struct{ code []opcode }

func (e *encoder) emit(instruction opcode) { e.code = append(routine.Reserve(e.code), instruction) }

// fields fills in the three register fields, which are in the same place in every instruction.
func fields[D, N, M xreg | vreg](d D, n N, m M) opcode {
	return opcode(m)<<16 | opcode(n)<<5 | opcode(d)
}

// unary encodes d = op(n).
func (e *encoder) unary(op opcode, d, n vreg) { e.binary(op, d, n, 0) }

// binary encodes d = op(n, m).
func (e *encoder) binary(op opcode, d, n, m vreg) { e.emit(op | fields(d, n, m)) }

// move copies a whole vector.
func (e *encoder) move(d, n vreg) {
	if d != n {
		e.binary(orr, d, n, n)
	}
}

// byWord encodes an instruction on n and one 32-bit element of m.
func (e *encoder) byWord(op opcode, d, n, m vreg, index int) { e.byHalf(op, d, n, m, 2*index) }

// byHalf encodes an instruction on n and one 16-bit element of m, which must be below 16.
func (e *encoder) byHalf(op opcode, d, n, m vreg, index int) {
	i := opcode(index)
	e.binary(op|i>>2<<11|i&3<<20, d, n, m)
}

// element returns the imm5 field, which names an element by its size and index.
func element(s size, index int) opcode { return opcode(2*index+1) << s << 16 }

// insert copies the element at an index of n to the same index of d.
func (e *encoder) insert(d, n vreg, s size, index int) {
	e.unary(ins|element(s, index)|opcode(index)<<s<<11, d, n)
}

// access is a load, store or prefetch at a register plus an offset.
type access struct {
	op   opcode // in the form with a signed, unscaled offset
	size size
}

// vectorAccess returns ldur or stur for the first bytes of a vector register.
func vectorAccess(op opcode, s size) access {
	return access{op | opcode(s&3)<<30 | opcode(s>>2)<<23, s}
}

func (c access) reaches(offset int64) bool {
	return c.reachesScaled(offset) || -256 <= offset && offset < 256
}

func (c access) reachesScaled(offset int64) bool {
	return offset&(1<<c.size-1) == 0 && 0 <= offset && offset>>c.size < 1<<12
}

// encode returns the instruction for an offset that c reaches, with 0 in its data register field.
func (c access) encode(base xreg, offset int64) opcode {
	const scaledForm = 1 << 24
	if c.reachesScaled(offset) {
		return c.op | scaledForm | opcode(offset>>c.size)<<10 | opcode(base)<<5
	}
	return c.op | opcode(offset&0x1FF)<<12 | opcode(base)<<5
}

// pairReaches reports whether ldp and stp of whole vectors can hold an offset.
func pairReaches(offset int64) bool { return offset%16 == 0 && -1024 <= offset && offset < 1024 }

// pair encodes ldp or stp.
func (e *encoder) pair(op opcode, low, high vreg, base xreg, offset int64) {
	e.emit(op | opcode(offset/16&0x7F)<<15 | opcode(high)<<10 | fields(low, base, xreg(0)))
}

// lane encodes ld1 or st1 of the element that starts at a byte of t.
func (e *encoder) lane(op opcode, t vreg, s size, at int, base xreg) {
	e.emit(op | opcode(at>>3)<<30 | opcode(s)<<14 | opcode(at&7)<<10 | fields(t, base, xreg(0)))
}

// fitsAdd reports whether one instruction can add n.
func fitsAdd(n int64) bool {
	return -1<<12 < n && n < 1<<12 || n&0xFFF == 0 && -1<<24 < n && n < 1<<24
}

// addConstant sets d to n plus a constant. It may spoil scratch, which must not be n.
func (e *encoder) addConstant(d, n xreg, constant int64) {
	const shifted = 1 << 22
	if constant <= -1<<24 || constant >= 1<<24 {
		e.moveConstant(scratch, constant)
		e.emit(addRegister | fields(d, n, scratch))
		return
	}
	op := addImmediate
	if constant < 0 {
		op, constant = subImmediate, -constant
	}
	high := opcode(constant >> 12)
	if high != 0 {
		e.emit(op | shifted | high<<10 | fields(d, n, xreg(0)))
		n = d
	}
	low := opcode(constant & 0xFFF)
	if low != 0 || d != n {
		e.emit(op | low<<10 | fields(d, n, xreg(0)))
	}
}

// moveConstant sets d to n.
func (e *encoder) moveConstant(d xreg, n int64) {
	op, low := movz, uint16(n)
	if n < 0 {
		op, low = movn, ^low
	}
	e.emit(op | opcode(low)<<5 | opcode(d))
	for i := 1; i < 4; i++ {
		part := uint16(n >> (16 * i))
		if part != uint16(n>>63) {
			e.emit(movk | opcode(i)<<21 | opcode(part)<<5 | opcode(d))
		}
	}
}

// countDown decrements counter and, unless that leaves zero, branches back to an instruction.
func (e *encoder) countDown(counter xreg, target int) {
	e.emit(subsImmediate | 1<<10 | fields(counter, counter, xreg(0)))
	offset := target - len(e.code)
	if offset >= -1<<18 {
		e.emit(bne | opcode(offset&(1<<19-1))<<5)
		return
	}
	e.emit(beq | 2<<5)
	e.emit(b | opcode((target-len(e.code))&(1<<26-1)))
}
