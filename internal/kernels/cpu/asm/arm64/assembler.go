// Package arm64 implements asm.Assembler for NEON.
//
// A routine is entered with its Args in X0. It keeps X18 and X27 to X30, and may change any other register.
package arm64

import (
	"encoding/binary"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

const (
	lanes       = 4
	vectorBytes = 4 * lanes
)

// The use of the registers.
const (
	args         xreg = 0
	firstGeneral xreg = 1 // asm.Regs of them
	pool         xreg = 13
	scratch      xreg = 14
	firstAnchor  xreg = 19 // anchorCount of them
	scratchVec   vreg = 31
)

type assembler struct {
	routine.Base
	encoder
	anchors  anchors
	unpaired wholeTransfer // the latest one
	usesPool bool
}

// New returns an assembler for NEON, with or without its dot products. For any other isa, Finish returns an error.
func New(isa asm.ISA) asm.Assembler {
	a := &assembler{Base: routine.New(isa, lanes)}
	if isa.Base() != asm.NEON {
		a.Failf("not an arm64 instruction set")
	}
	return a
}

// Finish lays out the prologue, the body, the return and the pool, in that order.
func (a *assembler) Finish() ([]byte, error) {
	const (
		prologueRoom = 4       // instructions
		branchReach  = 1 << 25 // instructions
	)
	a.InRange("number of instructions", len(a.code), 0, branchReach)
	if err := a.Err(); err != nil {
		return nil, err
	}
	poolAt := routine.Align(4 * (prologueRoom + len(a.code) + 1))
	var prologue encoder
	if a.usesPool {
		prologue.emit(adr | opcode(pool))
		prologue.addConstant(pool, pool, int64(poolAt))
	}
	out := make([]byte, poolAt+len(a.Pool()))
	rest := out
	for _, part := range [...][]opcode{prologue.code, a.code, {ret}} {
		for _, instruction := range part {
			binary.LittleEndian.PutUint32(rest, uint32(instruction))
			rest = rest[4:]
		}
	}
	copy(out[poolAt:], a.Pool())
	return out, nil
}

// base returns a general register for reading.
func (a *assembler) base(r asm.Reg) xreg {
	if r == asm.Pool {
		a.usesPool = true
		return pool
	}
	a.CheckReg(r)
	return firstGeneral + xreg(r)
}

// overwrite returns a general register for writing, once all the sources have been addressed.
func (a *assembler) overwrite(r asm.Reg) xreg {
	a.CheckReg(r)
	x := a.base(r)
	a.anchors.forget(x)
	return x
}

func (a *assembler) vec(v asm.Vec) vreg {
	a.CheckVec(v)
	return vreg(v)
}

// source returns the register that holds a Vec, or loads that many bytes of a Mem into temp.
func (a *assembler) source(o asm.Operand, temp vreg, bytes int) vreg {
	switch o := o.(type) {
	case asm.Vec:
		return a.vec(o)
	case asm.Mem:
		a.transfer(loads, temp, o, bytes)
	default:
		a.Failf("cannot take an operand of type %T here", o)
	}
	return temp
}

// whole returns the register that holds a Vec, or loads a Mem into scratchVec.
func (a *assembler) whole(o asm.Operand) vreg { return a.source(o, scratchVec, vectorBytes) }

// laneOf returns the register of l.
func (a *assembler) laneOf(l asm.Lane) vreg {
	a.InRange("lane", l.Index, 0, lanes-1)
	return a.vec(l.Vec)
}
