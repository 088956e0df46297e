package x86

import "slices"

// scratchMask is k7. The first masks that a routine asks for keep k1 to k6 throughout.
const scratchMask register = 7

// mask returns a register that holds these bits, at least for the next instruction.
func (a *assembler) mask(bits uint64) register {
	i := slices.Index(a.masks, bits)
	if i >= 0 {
		return register(1 + i)
	}
	next := register(1 + len(a.masks))
	if next < scratchMask {
		a.masks = append(a.masks, bits)
		return next
	}
	a.loadMask(&a.encoder, scratchMask, bits)
	return scratchMask
}

// prologue returns the code that sets the lasting masks.
func (a *assembler) prologue() *encoder {
	var e encoder
	for i, bits := range a.masks {
		a.loadMask(&e, register(1+i), bits)
	}
	if a.loops > 0 {
		e.align(len(e.code), loopAlignment)
	}
	return &e
}

// loadMask reads from the pool, which spares the scratch register and the shuffle port.
func (a *assembler) loadMask(e *encoder, k register, bits uint64) {
	e.vex(&instruction{op: kmovq, reg: k, rm: a.mem(a.Const(uint32(bits), uint32(bits>>32)))})
}
