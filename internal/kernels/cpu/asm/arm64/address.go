package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// anchorCount is enough for a kernel to walk several rows and its weights at once.
const anchorCount = 8

// anchor describes a register that was set to base+number+disp for an access that base could not reach.
// Later accesses nearby go through it at no cost.
type anchor struct {
	base     xreg
	number   asm.Number
	disp     int64
	lastUsed int // 0 if the register holds nothing
}

type anchors struct {
	held  [anchorCount]anchor
	clock int
}

// find returns a register from which base+disp is at an offset that reaches accepts.
func (s *anchors) find(base xreg, number asm.Number, disp int64, reaches func(int64) bool) (r xreg, offset int64, ok bool) {
	if number == 0 && reaches(disp) {
		return base, disp, true
	}
	for i, held := range &s.held {
		if held.lastUsed != 0 && held.base == base && held.number == number && reaches(disp-held.disp) {
			return s.use(i), disp - held.disp, true
		}
	}
	return base, disp, false
}

// claim returns the register that has gone longest unused, for the caller to set to base+disp.
func (s *anchors) claim(base xreg, number asm.Number, disp int64) xreg {
	oldest := 0
	for i, held := range &s.held {
		if held.lastUsed < s.held[oldest].lastUsed {
			oldest = i
		}
	}
	s.held[oldest] = anchor{base: base, number: number, disp: disp}
	return s.use(oldest)
}

func (s *anchors) use(i int) xreg {
	s.clock++
	s.held[i].lastUsed = s.clock
	return firstAnchor + xreg(i)
}

// forget drops the anchors that were formed from base.
func (s *anchors) forget(base xreg) {
	for i, held := range &s.held {
		if held.base == base {
			s.held[i] = anchor{}
		}
	}
}

// reach returns m as a register plus an offset that reaches accepts, as it must 0.
func (a *assembler) reach(m asm.Mem, reaches func(int64) bool) (xreg, int64) {
	base, disp := a.base(m.Base), int64(m.Disp)
	if r, offset, ok := a.anchors.find(base, m.Number, disp, reaches); ok {
		return r, offset
	}
	// Leaving the low 12 bits to the access saves an addition.
	var offset int64
	low := disp & 0xFFF
	if reaches(low) {
		offset = low
	}
	from, step := a.near(m.Plus(-int(offset)))
	r := a.anchors.claim(base, m.Number, disp-offset)
	a.addConstant(r, from, step)
	return r, offset
}

// near returns a register, and what to add to it for m.
func (a *assembler) near(m asm.Mem) (xreg, int64) {
	base := a.base(m.Base)
	from, step, ok := a.anchors.find(base, m.Number, int64(m.Disp), fitsAdd)
	if ok || m.Number == 0 {
		return from, step
	}
	from = a.anchors.claim(base, m.Number, 0)
	a.loadNumber(from, m.Number)
	a.emit(addRegister | fields(from, from, base))
	return from, step
}

func (a *assembler) loadNumber(dst xreg, n asm.Number) {
	a.InRange("number", int(n), 1, 1<<12) // what one load reaches
	a.emit(ldr.encode(args, 8*asm.NumbersArg) | opcode(dst))
	a.emit(ldr.encode(dst, int64(n.Offset())) | opcode(dst))
}

// exactly returns a register that holds m, for the next instruction, which takes no offset.
func (a *assembler) exactly(m asm.Mem) xreg {
	r, offset := a.reach(m, fitsAdd)
	if offset == 0 {
		return r
	}
	a.addConstant(scratch, r, offset)
	return scratch
}

// accessAt returns c at m, with 0 in its data register field.
func (a *assembler) accessAt(c access, m asm.Mem) opcode { return c.encode(a.reach(m, c.reaches)) }
