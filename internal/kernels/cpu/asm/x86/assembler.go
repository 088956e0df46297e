// Package x86 implements asm.Assembler for SSE4.2, AVX2, AVX-512 and AMX.
//
// A routine is entered with its Args in R13. It keeps SP and BP, and may change any other register.
package x86

import (
	"slices"
	"sync"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

type assembler struct {
	routine.Base
	encoder
	width       width
	sse, avx512 bool
	vnni        bool
	flushes     bool     // subnormals, until it returns
	masks       []uint64 // what the prologue puts in k1, k2 and so on
	productMask register // what MulAdd is under, or 0
	loops       int      // how many have been emitted
	// anchor is the address with a Number that the scratch register holds, if any.
	anchor asm.Mem
	// tmms is nil until the tile registers are configured.
	tmms *[asm.Tmms]asm.TmmShape
}

// New returns an assembler for vectors of 4, 8 or 16 lanes. If isa has no such vectors,
// Finish says so.
func New(isa asm.ISA, lanes int) asm.Assembler {
	if isa.Arch() != "amd64" || lanes > isa.Traits().Lanes || !slices.Contains([]int{4, 8, 16}, lanes) {
		a := newAssembler(isa, 4)
		a.Failf("no vectors of %d lanes", lanes)
		return a
	}
	return newAssembler(isa, lanes)
}

// spareCode holds the buffers of finished routines, since growing one anew for each makes much garbage.
var spareCode = sync.Pool{New: func() any { return new([]byte) }}

func newAssembler(isa asm.ISA, lanes int) *assembler {
	return &assembler{
		Base:    routine.New(isa, lanes),
		encoder: encoder{code: *spareCode.Get().(*[]byte)},
		width:   width(4 * lanes),
		sse:     isa == asm.SSE4,
		avx512:  isa.Base() == asm.AVX512,
		vnni:    isa.Traits().Quads,
	}
}

// Finish lays out the prologue, the body, the return and the pool, in that order.
func (a *assembler) Finish() ([]byte, error) {
	if a.flushes {
		a.setMXCSR(defaultMXCSR)
	}
	prologue := a.prologue()
	if err := a.Err(); err != nil {
		return nil, err
	}
	epilogue := vzeroupper + ret
	if a.sse {
		epilogue = ret
	}
	if a.tmms != nil {
		epilogue = tilerelease + epilogue // or the system would save 8 KiB of tiles at every switch
	}
	body := len(prologue.code)
	end := body + len(a.code)
	pool := routine.Align(end + len(epilogue))

	out := make([]byte, pool+len(a.Pool()))
	prologue.link(out, pool)
	a.link(out[body:], pool-body)
	for i := end + copy(out[end:], epilogue); i < pool; i++ {
		out[i] = int3
	}
	copy(out[pool:], a.Pool())
	spareCode.Put(new(a.code[:0]))
	a.encoder = encoder{}
	return out, nil
}

// emit encodes a vector instruction in the shortest form that the instruction set has.
func (a *assembler) emit(in *instruction) {
	a.code = routine.Reserve(a.code)
	switch {
	case a.sse:
		a.legacy(in)
	case a.avx512 && (in.needsEVEX() || in.shorterInEVEX()):
		a.evex(in)
	default:
		a.vex(in)
	}
}

// unary emits dst = op(x).
func (a *assembler) unary(op *opcode, dst register, x operand, imm uint8) {
	if a.sse && op.halvings == 0 && !isAligned(x) {
		a.move(dst, x)
		x = direct(dst)
	}
	a.emit(&instruction{op: op, width: a.width, reg: dst, rm: x, imm: imm})
}

// binary emits dst = op(x, y).
func (a *assembler) binary(op *opcode, dst, x register, y operand, imm uint8) {
	switch {
	case a.sse:
		y = a.arrangeInPlace(op, dst, x, y)
	case op.has(commutes) && y.place == inRegister && y.reg > x:
		x, y = y.reg, direct(x) // the two-byte VEX prefix needs a low register in r/m
	}
	a.emit(&instruction{op: op, width: a.width, reg: dst, vvvv: x, rm: y, imm: imm})
}

// arrangeInPlace prepares for an SSE instruction, which overwrites its first source and faults
// on an unaligned second one. It brings the first to dst, and returns the second.
func (a *assembler) arrangeInPlace(op *opcode, dst, x register, y operand) operand {
	if y.is(dst) && x != dst || !isAligned(y) {
		if op.has(commutes) && x != dst {
			a.move(dst, y)
			return direct(x)
		}
		a.move(sseScratch, y)
		y = direct(sseScratch)
	}
	a.move(dst, direct(x))
	return y
}

// move copies a whole vector.
func (a *assembler) move(dst register, src operand) {
	switch {
	case src.is(dst):
	case src.place != inRegister:
		a.emit(&instruction{op: movups, width: a.width, reg: dst, rm: src})
	case src.reg > dst: // as in binary
		a.emit(&instruction{op: movapsStore, width: a.width, reg: src.reg, rm: direct(dst)})
	default:
		a.emit(&instruction{op: movaps, width: a.width, reg: dst, rm: src})
	}
}
