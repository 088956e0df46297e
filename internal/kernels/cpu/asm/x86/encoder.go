package x86

import "encoding/binary"

// register is a general, vector or mask register, numbered as the processor does.
type register uint8

// width is the size of a vector in bytes.
type width uint8

const (
	xmm width = 16
	ymm width = 32
	zmm width = 64
)

// place says where an operand is.
type place uint8

const (
	inRegister place = iota
	inMemory         // at reg+disp
	inPool           // disp bytes into the constant pool
)

// operand is what the r/m field of a ModRM byte names.
type operand struct {
	place     place
	reg       register
	broadcast bool
	disp      int32
}

func direct(r register) operand { return operand{reg: r} }

func (o operand) is(r register) bool { return o == direct(r) }

// instruction has its registers named for the fields that hold them.
type instruction struct {
	op      *opcode
	width   width
	reg     register
	vvvv    register // the first source, or 0 if there is none
	rm      operand
	imm     uint8
	mask    register // 0 for none
	zeroing bool
}

// memoryBytes is the size of the memory operand, by which EVEX scales an 8-bit displacement.
func (in *instruction) memoryBytes() int32 {
	switch {
	case in.rm.broadcast:
		return 4
	case in.op.scalarBytes != 0:
		return int32(in.op.scalarBytes)
	}
	return int32(in.width >> in.op.halvings)
}

// needsEVEX reports whether VEX cannot express in.
func (in *instruction) needsEVEX() bool {
	return in.width == zmm || in.reg|in.vvvv|in.rm.reg >= 16 || in.mask != 0 || in.rm.broadcast ||
		in.op.has(evexOnly)
}

// shorterInEVEX reports whether a scaled displacement saves more than the longer prefix costs.
func (in *instruction) shorterInEVEX() bool {
	return in.rm.place == inMemory && !in.op.has(noEVEX) &&
		!fitsDisp8(in.rm.disp, 1) && fitsDisp8(in.rm.disp, in.memoryBytes())
}

// encoder appends instructions to code.
type encoder struct {
	code []byte
	// poolRefs are the positions of the RIP-relative displacements. Until link, each is
	// right for a pool that starts just after the displacement itself.
	poolRefs []int
}

// legacy encodes a general or SSE instruction.
func (e *encoder) legacy(in *instruction) {
	op := in.op
	if op.prefix != noPrefix {
		e.code = append(e.code, prefixBytes[op.prefix])
	}
	rex := bit(op.has(w1))<<3 | byte(in.reg>>3<<2|in.rm.reg>>3)
	if rex != 0 {
		e.code = append(e.code, 0x40|rex)
	}
	e.code = append(e.code, escapeBytes[op.escape]...)
	e.body(in, 1)
}

func (e *encoder) vex(in *instruction) {
	op := in.op
	notR, notB := byte(^in.reg>>3&1), byte(^in.rm.reg>>3&1)
	last := byte(^in.vvvv&15)<<3 | bit(in.width == ymm)<<2 | byte(op.prefix)
	if op.escape == x0F && notB == 1 && !op.has(w1) {
		e.code = append(e.code, 0xC5, notR<<7|last)
	} else {
		e.code = append(e.code, 0xC4, notR<<7|1<<6|notB<<5|byte(op.escape), bit(op.has(w1))<<7|last)
	}
	e.body(in, 1)
}

func (e *encoder) evex(in *instruction) {
	op := in.op
	reg, vvvv, rm := byte(^in.reg), byte(^in.vvvv), byte(^in.rm.reg)
	e.code = append(e.code, 0x62,
		reg>>3&1<<7|rm>>3&3<<5|reg&16|byte(op.escape),
		bit(op.has(evexW1))<<7|vvvv&15<<3|1<<2|byte(op.prefix),
		bit(in.zeroing)<<7|byte(in.width/ymm)<<5|bit(in.rm.broadcast)<<4|vvvv>>4&1<<3|byte(in.mask))
	e.body(in, in.memoryBytes())
}

// body encodes all that follows the prefixes. An 8-bit displacement counts units of scale bytes.
func (e *encoder) body(in *instruction, scale int32) {
	const (
		modDisp0, modDisp8, modDisp32, modRegister = 0x00, 0x40, 0x80, 0xC0
		// Two values of r/m are escapes, so those bases need a SIB byte and a displacement.
		rmSIB, rmRIP = 4, 5
		sibNoIndex   = 0x24
	)
	reg, rm, disp := byte(in.reg&7)<<3, byte(in.rm.reg&7), in.rm.disp
	code := append(e.code, in.op.code)
	switch in.rm.place {
	case inRegister:
		code = append(code, modRegister|reg|rm)
	case inPool:
		code = append(code, modDisp0|reg|rmRIP)
		e.poolRefs = append(e.poolRefs, len(code))
		code = appendInt32(code, disp-int32(bit(in.op.has(imm8))))
	case inMemory:
		mod := byte(modDisp32)
		if disp == 0 && rm != rmRIP {
			mod = modDisp0
		} else if fitsDisp8(disp, scale) {
			mod = modDisp8
		}
		code = append(code, mod|reg|rm)
		if rm == rmSIB {
			code = append(code, sibNoIndex)
		}
		switch mod {
		case modDisp8:
			code = append(code, byte(disp/scale))
		case modDisp32:
			code = appendInt32(code, disp)
		}
	}
	if in.op.has(imm8) {
		code = append(code, in.imm)
	}
	e.code = code
}

// general encodes an instruction on general registers.
func (e *encoder) general(op *opcode, reg register, rm operand) {
	e.legacy(&instruction{op: op, reg: reg, rm: rm})
}

// addConstant adds n to r.
func (e *encoder) addConstant(r register, n int32) {
	if fitsDisp8(n, 1) {
		e.legacy(&instruction{op: addImm8, reg: addImm8.digit, rm: direct(r), imm: uint8(n)})
		return
	}
	e.general(addImm32, addImm32.digit, direct(r))
	e.code = appendInt32(e.code, n)
}

// moveConstant sets r to n.
func (e *encoder) moveConstant(r register, n int64) {
	const rex, rexW, mov = 0x40, 0x48, 0xB8
	high, low := byte(r>>3), byte(r&7)
	if n != int64(uint32(n)) {
		e.code = binary.LittleEndian.AppendUint64(append(e.code, rexW|high, mov|low), uint64(n))
		return
	}
	if high != 0 {
		e.code = append(e.code, rex|high)
	}
	e.code = appendInt32(append(e.code, mov|low), int32(n))
}

// jumpIfNotZero jumps back to a position in the code.
func (e *encoder) jumpIfNotZero(target int) {
	const shortBytes, nearBytes = 2, 6
	offset := int32(target - len(e.code))
	if fitsDisp8(offset-shortBytes, 1) {
		e.code = append(e.code, 0x75, byte(offset-shortBytes))
	} else {
		e.code = appendInt32(append(e.code, 0x0F, 0x85), offset-nearBytes)
	}
}

// skipIfZero jumps over the code that body emits.
func (e *encoder) skipIfZero(body func()) {
	e.code = appendInt32(append(e.code, 0x0F, 0x84), 0)
	start := len(e.code)
	body()
	binary.LittleEndian.PutUint32(e.code[start-4:], uint32(len(e.code)-start))
}

// align inserts no-ops at a position, so that the code there moves to the next multiple of
// alignment, which it returns. No jump may cross the position.
func (e *encoder) align(at, alignment int) int {
	gap := -at & (alignment - 1)
	e.code = append(e.code, make([]byte, gap)...)
	copy(e.code[at+gap:], e.code[at:])
	for rest := e.code[at : at+gap]; len(rest) > 0; {
		rest = rest[copy(rest, nops[min(len(rest), len(nops))-1]):]
	}
	for i := len(e.poolRefs) - 1; i >= 0 && e.poolRefs[i] >= at; i-- {
		e.poolRefs[i] += gap
	}
	return at + gap
}

// link copies the code to dst, pointing it at a pool that many bytes after its start.
func (e *encoder) link(dst []byte, pool int) {
	copy(dst, e.code)
	for _, at := range e.poolRefs {
		disp := binary.LittleEndian.Uint32(dst[at:]) + uint32(pool-(at+4))
		binary.LittleEndian.PutUint32(dst[at:], disp)
	}
}

// fitsDisp8 reports whether disp is an int8 times scale, a power of two.
func fitsDisp8(disp, scale int32) bool {
	return disp&(scale-1) == 0 && -128*scale <= disp && disp <= 127*scale
}

func appendInt32(code []byte, n int32) []byte {
	return binary.LittleEndian.AppendUint32(code, uint32(n))
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
