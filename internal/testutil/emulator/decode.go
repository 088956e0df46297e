package emulator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/arch/x86/x86asm"
)

// kind says what an operand is.
type kind uint8

const (
	absent kind = iota
	generalRegister
	vectorRegister
	maskRegister
	memory // at a general register plus value
	immediate
)

// absolute stands for the base register of an address that has none.
const absolute = 16

type operand struct {
	kind  kind
	reg   uint8
	bytes int
	value uint64
}

// decoded is a decoded instruction.
type decoded struct {
	execute func(*machine, *decoded)
	at      int // position in the code
	// The only source is y. Of two, it is the second.
	dst, x, y, test operand
	imm             uint8
	target          int // index of the step that a jump goes to

	vectorOp
	width              int   // of the widest register, in bytes
	mask               uint8 // 0 for none
	zeroing, broadcast bool
	aligned            bool // its memory operand must be
}

// Decode returns the first instruction of code. It is x86asm.Decode, but for two things that
// that gets wrong in VEX and EVEX: it gives VZEROUPPER a ModRM byte, and RIP no name.
func Decode(code []byte) (x86asm.Inst, error) {
	vzeroupper := []byte{0xC5, 0xF8, 0x77}
	if bytes.HasPrefix(code, vzeroupper) {
		code = vzeroupper
	}
	inst, err := x86asm.Decode(code, 64)
	for i, arg := range inst.Args {
		if m, ok := arg.(x86asm.Mem); ok && m.Base == 0 && m.Scale == 0 {
			m.Base = x86asm.RIP
			inst.Args[i] = m
		}
	}
	return inst, err
}

// Compile decodes a routine, up to its RET. An instruction that it does not know is an error.
func Compile(code []byte) (*Routine, error) {
	const alignment = 64
	room := make([]byte, len(code)+alignment)
	r := &Routine{code: room[-addressOf(room)%alignment:][:len(code)]}
	copy(r.code, code)
	forward := map[int][]int{} // the steps that jump to each byte
	for at := 0; at < len(code); {
		amx := decoded{at: at}
		if length, err := r.decodeAMX(&amx); err != nil {
			return nil, fmt.Errorf("emulator: decoding byte %d: %w", at, err)
		} else if length > 0 {
			r.steps, at = append(r.steps, amx), at+length
			continue
		}
		inst, err := Decode(code[at:])
		if err != nil {
			return nil, fmt.Errorf("emulator: decoding byte %d: %w", at, err)
		}
		for _, jump := range forward[at] {
			r.steps[jump].target = len(r.steps)
		}
		delete(forward, at)
		if inst.Op == x86asm.RET && len(forward) > 0 {
			return nil, errors.New("emulator: not a jump forward to an instruction")
		} else if inst.Op == x86asm.RET {
			return r, nil
		}
		if rel, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op == x86asm.JE {
			target := at + inst.Len + int(rel)
			forward[target] = append(forward[target], len(r.steps))
			r.steps, at = append(r.steps, decoded{at: at, execute: jumpIfZero}), at+inst.Len
			continue
		}
		r.steps = append(r.steps, decoded{at: at})
		if err := r.translate(&r.steps[len(r.steps)-1], &inst); err != nil {
			return nil, fmt.Errorf("emulator: %v at byte %d: %w", inst, at, err)
		}
		at += inst.Len
	}
	return nil, errors.New("emulator: the routine has no RET")
}

func (r *Routine) translate(s *decoded, inst *x86asm.Inst) error {
	if rel, ok := inst.Args[0].(x86asm.Rel); ok && inst.Op == x86asm.JNE {
		s.execute = jumpIfNotZero
		s.target, ok = slices.BinarySearchFunc(r.steps, s.at+inst.Len+int(rel), func(s decoded, at int) int { return cmp.Compare(s.at, at) })
		if !ok {
			return errors.New("not a jump back to an instruction")
		}
		return nil
	}
	if inst.Op == x86asm.NOP {
		s.execute = nothing
		return nil
	}
	operands := make([]operand, 0, len(inst.Args)+1)
	for i := 0; i < len(inst.Args) && inst.Args[i] != nil; i++ {
		o := operandOf(inst.Args[i], inst.MemBytes, addressOf(r.code)+uint64(s.at+inst.Len))
		if o.kind == absent {
			return fmt.Errorf("unknown operand %v", inst.Args[i])
		}
		operands = append(operands, o)
	}
	if execute, ok := generalOps[inst.Op]; ok {
		s.execute = execute
		return s.setGeneralOperands(operands)
	}
	if op, ok := vectorOps[inst.Op]; ok {
		s.execute, s.vectorOp = executeVector, op
		return s.setVectorOperands(operands, inst)
	}
	if twin, ok := vexTwins[inst.Op]; ok {
		s.execute, s.vectorOp = executeVector, vectorOps[twin]
		s.aligned = inst.MemBytes == 16 && inst.Op != x86asm.MOVUPS
		return s.setVectorOperands(slices.Insert(operands, 0, operands[0]), inst)
	}
	return errors.New("unknown instruction")
}

var registerFiles = [...]struct {
	first, last x86asm.Reg
	kind        kind
	bytes       int
}{
	{x86asm.EAX, x86asm.R15L, generalRegister, 4},
	{x86asm.RAX, x86asm.R15, generalRegister, 8},
	{x86asm.X0, x86asm.X31, vectorRegister, 16},
	{x86asm.Y0, x86asm.Y31, vectorRegister, 32},
	{x86asm.Z0, x86asm.Z31, vectorRegister, 64},
	{x86asm.K0, x86asm.K7, maskRegister, 8},
}

// operandOf returns an absent operand for one that no routine has, such as SP or BP.
func operandOf(arg x86asm.Arg, memoryBytes int, rip uint64) operand {
	switch arg := arg.(type) {
	case x86asm.Imm:
		return operand{kind: immediate, value: uint64(arg)}
	case x86asm.Reg:
		return registerOf(arg)
	case x86asm.Mem:
		disp := uint64(int32(arg.Disp))
		if arg.Base == x86asm.RIP {
			return operand{memory, absolute, memoryBytes, rip + disp}
		}
		base := registerOf(arg.Base)
		if base.bytes == 8 && arg.Index == 0 && arg.Segment == 0 {
			return operand{memory, base.reg, memoryBytes, disp}
		}
	}
	return operand{}
}

func registerOf(reg x86asm.Reg) operand {
	reserved := reg == x86asm.RSP || reg == x86asm.RBP || reg == x86asm.ESP || reg == x86asm.EBP
	for _, file := range &registerFiles {
		if file.first <= reg && reg <= file.last && !reserved {
			return operand{kind: file.kind, reg: uint8(reg - file.first), bytes: file.bytes}
		}
	}
	return operand{}
}

func (s *decoded) setGeneralOperands(operands []operand) error {
	switch len(operands) {
	case 1:
		s.y = operands[0]
	case 2:
		s.dst, s.y = operands[0], operands[1]
	}
	if s.dst.kind == memory {
		return errors.New("unknown store")
	}
	return nil
}

// setVectorOperands takes a destination, perhaps a mask, up to three sources and perhaps an immediate.
func (s *decoded) setVectorOperands(operands []operand, inst *x86asm.Inst) error {
	s.zeroing, s.broadcast = inst.Zeroing, inst.Broadcast
	for _, o := range operands {
		if o.kind == vectorRegister {
			s.width = max(s.width, o.bytes)
		}
	}
	s.dst, operands = operands[0], operands[1:]
	if operands[0].kind == maskRegister {
		s.mask, operands = operands[0].reg, operands[1:]
	}
	last := len(operands) - 1
	if operands[last].kind == immediate {
		s.imm, operands = uint8(operands[last].value), operands[:last]
	}
	switch len(operands) {
	case 1:
		s.y = operands[0]
	case 2:
		s.x, s.y = operands[0], operands[1]
	case 3:
		s.x, s.y, s.test = operands[0], operands[1], operands[2]
	}
	general := func(o operand) bool { return o.kind == generalRegister }
	switch {
	case general(s.dst), general(s.y), inst.SAE, s.memoryOnly && s.dst.kind != memory && s.y.kind != memory:
		return errors.New("unknown form")
	case s.mask != 0 && s.element == 0, s.zeroing && (s.mask == 0 || s.dst.kind == memory):
		return errors.New("unknown masking")
	}
	return nil
}
