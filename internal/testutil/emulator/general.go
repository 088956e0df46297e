package emulator

import (
	"encoding/binary"

	"golang.org/x/arch/x86/x86asm"
)

// generalOps are the instructions that compute no vector.
var generalOps = map[x86asm.Op]func(*machine, *decoded){
	x86asm.MOV:        func(m *machine, s *decoded) { m.set(&s.dst, m.get(&s.y)) },
	x86asm.MOVSXD:     func(m *machine, s *decoded) { m.set(&s.dst, uint64(int32(m.get(&s.y)))) },
	x86asm.LEA:        func(m *machine, s *decoded) { m.set(&s.dst, m.address(&s.y)) },
	x86asm.ADD:        func(m *machine, s *decoded) { m.zero = m.set(&s.dst, m.get(&s.dst)+m.get(&s.y)) == 0 },
	x86asm.OR:         func(m *machine, s *decoded) { m.zero = m.set(&s.dst, m.get(&s.dst)|m.get(&s.y)) == 0 },
	x86asm.DEC:        func(m *machine, s *decoded) { m.zero = m.set(&s.y, m.get(&s.y)-1) == 0 },
	x86asm.KMOVQ:      func(m *machine, s *decoded) { m.masks[s.dst.reg] = m.get(&s.y) },
	x86asm.VPMOVD2M:   signsToMask(4),
	x86asm.VPMOVB2M:   signsToMask(1),
	x86asm.PREFETCHT0: nothing,
	x86asm.PREFETCHT1: nothing,
	x86asm.LDMXCSR:    nothing, // a routine may keep subnormals
	x86asm.VLDMXCSR:   nothing,
	x86asm.VZEROUPPER: zeroUpper,
}

func (m *machine) get(o *operand) uint64 {
	switch o.kind {
	case generalRegister:
		return m.generals[o.reg]
	case memory:
		var word [8]byte
		copy(word[:], m.memory(o))
		return binary.LittleEndian.Uint64(word[:])
	}
	return o.value
}

// set writes a general register, and returns what it then holds.
func (m *machine) set(o *operand, value uint64) uint64 {
	if o.bytes == 4 {
		value = uint64(uint32(value))
	}
	m.generals[o.reg] = value
	return value
}

func nothing(*machine, *decoded) {}

func jumpIfNotZero(m *machine, s *decoded) {
	if !m.zero {
		m.next = s.target
	}
}

func jumpIfZero(m *machine, s *decoded) {
	if m.zero {
		m.next = s.target
	}
}

// signsToMask takes the top bit of each element of so many bytes.
func signsToMask(size int) func(*machine, *decoded) {
	return func(m *machine, s *decoded) {
		var mask uint64
		for i := range s.y.bytes / size {
			mask |= uint64(m.vectors[s.y.reg][(i+1)*size-1]>>7) << i
		}
		m.masks[s.dst.reg] = mask
	}
}

func zeroUpper(m *machine, _ *decoded) {
	for i := range 16 {
		clear(m.vectors[i][blockBytes:])
	}
}
