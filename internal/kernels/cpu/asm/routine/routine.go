// Package routine holds what the assemblers of all architectures have in common:
// the constant pool, the transposing network, and the checks for misuse.
package routine

import (
	"fmt"
	"slices"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// Base is the part of a asm.Assembler that emits no instruction.
type Base struct {
	isa     asm.ISA
	traits  asm.Traits
	err     error
	pool    []byte
	offsets map[vector]int
	// splats has those of the vectors of one word, which are asked for most.
	splats map[uint32]int
}

// New returns the base of a routine of that many lanes.
func New(isa asm.ISA, lanes int) Base {
	traits := isa.Traits()
	traits.Lanes = lanes
	return Base{isa: isa, traits: traits, offsets: map[vector]int{}, splats: map[uint32]int{}}
}

// Reserve returns code with room for any instruction. It doubles a full slice, since append
// grows a long one by quarters and so copies it five times over.
func Reserve[T any](code []T) []T {
	const room = 16
	if cap(code)-len(code) < room {
		return slices.Grow(code, len(code)+room)
	}
	return code
}

// Traits implements asm.Assembler.
func (b *Base) Traits() asm.Traits { return b.traits }

// Lanes returns the number of lanes in a vector.
func (b *Base) Lanes() int { return b.traits.Lanes }

// Failf records a misuse. Assembly goes on, and Err returns the first one.
func (b *Base) Failf(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("assembling for %s: %s", b.isa, fmt.Sprintf(format, args...))
	}
}

// Err returns the first misuse, or nil.
func (b *Base) Err() error { return b.err }

// InRange reports whether low <= n <= high, and records a misuse if not.
func (b *Base) InRange(what string, n, low, high int) bool {
	if n < low || n > high {
		b.Failf("%s is %d, want %d to %d", what, n, low, high)
		return false
	}
	return true
}

// CheckVec records a misuse unless v is the generator's to use.
func (b *Base) CheckVec(v asm.Vec) {
	if int(v) >= b.traits.Vecs { // spares every operand a call
		b.InRange("vector register", int(v), 0, b.traits.Vecs-1)
	}
}

// CheckReg reports whether r is the generator's to write.
func (b *Base) CheckReg(r asm.Reg) bool {
	return b.InRange("general register", int(r), 0, asm.Regs-1)
}

// CheckArg records a misuse unless i is an index of asm.Args.
func (b *Base) CheckArg(i int) { b.InRange("argument", i, 0, len(asm.Args{})-1) }

// CheckLoop reports whether a loop can run n times on this counter.
func (b *Base) CheckLoop(counter asm.Reg, n int) bool {
	if n < 1 {
		b.Failf("loop of %d iterations", n)
		return false
	}
	return b.CheckReg(counter)
}

// CheckBytes reports whether a vector holds that many bytes.
func (b *Base) CheckBytes(bytes int) bool {
	return b.InRange("byte count", bytes, 0, 4*b.traits.Lanes)
}

// CheckStore reports whether that many bytes of a vector can be written at m.
func (b *Base) CheckStore(m asm.Mem, bytes int) bool {
	if m.Base == asm.Pool {
		b.Failf("store to the constant pool")
		return false
	}
	return b.CheckBytes(bytes)
}

// CheckProduct reports whether the instruction set has p.
func (b *Base) CheckProduct(p asm.Product) bool {
	if p != asm.Pairs && (p != asm.Quads || !b.traits.Quads) && (p != asm.BFloat16Pairs || !b.traits.BFloat16) {
		b.Failf("no product %d", p)
		return false
	}
	return true
}

// CheckHalf reports whether the instruction set has h.
func (b *Base) CheckHalf(h asm.Half) bool {
	if (h != asm.Float16 || !b.traits.Float16) && (h != asm.BFloat16 || !b.traits.BFloat16) {
		b.Failf("no half %d", h)
		return false
	}
	return true
}

// CheckLookup reports whether these are valid arguments of Lookup.
func (b *Base) CheckLookup(vectors, spare []asm.Vec) bool {
	if len(spare) < 3+2*len(vectors) || spare[1] != spare[0]+1 || spare[2] != spare[0]+2 {
		b.Failf("Lookup of %d vectors with the spare registers %v", len(vectors), spare)
		return false
	}
	return true
}

// CheckPick reports whether these are valid arguments of Pick.
func (b *Base) CheckPick(dst asm.Vec, src asm.Operand, from []int) bool {
	if v, ok := src.(asm.Vec); ok {
		b.CheckDistinct("Pick", dst, v)
	}
	if len(from) != b.traits.Lanes {
		b.Failf("Pick of %d lanes, want %d", len(from), b.traits.Lanes)
		return false
	}
	for _, lane := range from {
		if !b.InRange("picked lane", max(lane, 0), 0, len(from)-1) {
			return false
		}
	}
	return true
}

// CheckNarrow reports whether src can be narrowed.
func (b *Base) CheckNarrow(src []asm.Vec) bool {
	n := len(src)
	if n != 1 && n != 2 && n != 4 {
		b.Failf("Narrow of %d vectors, want 1, 2 or 4", n)
		return false
	}
	b.CheckDistinct("Narrow", src...)
	return true
}

// CheckDistinct records a misuse of a method if a register occurs twice.
func (b *Base) CheckDistinct(method string, vecs ...asm.Vec) {
	var seen uint64
	for _, v := range vecs {
		if seen>>v&1 != 0 {
			b.Failf("%s is given register %d twice", method, v)
		}
		seen |= 1 << v
	}
}
