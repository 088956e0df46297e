package emulator

import (
	"encoding/binary"
	"errors"
	"math"
)

// x/arch knows no AMX, so these instructions are decoded here, as Intel's manual lays them out.

// tmm is a tile register. Its shape is zero until it is configured.
type tmm struct {
	rows, bytes int
	data        [16]vector
}

// undefined is the panic for an instruction that a processor would refuse.
type undefined string

// decodeAMX returns the length of the AMX instruction at s, or 0 if there is none.
func (r *Routine) decodeAMX(s *decoded) (length int, err error) {
	code := r.code[s.at:]
	if len(code) < 5 || code[0] != 0xC4 || code[1]&0x9F != 0x82 || code[2]&0x84 != 0 {
		return 0, nil
	}
	const none, p66, pF3, pF2 = 0, 1, 2, 3
	const configure, move, dotHalves, dotBytes = 0x49, 0x4B, 0x5C, 0x5E
	prefix, opcode, vvvv := code[2]&3, code[3], ^code[2]>>3&15
	mod, reg, rm := code[4]>>6, code[4]>>3&7, code[4]&7
	s.dst.reg = reg
	form := [2]byte{opcode, prefix}
	switch {
	case opcode != configure && opcode != move && opcode != dotHalves && opcode != dotBytes:
		return 0, nil
	case form == [2]byte{configure, none} && code[4] == 0xC0:
		s.execute = func(m *machine, _ *decoded) { m.tmms = nil }
		return 5, nil
	case form == [2]byte{configure, none} && code[4] == 0x05:
		s.execute, s.y = configureTmms, operand{memory, absolute, 64, addressOf(code) + 9 + displacement(code[5:])}
		return 9, nil
	case form == [2]byte{configure, pF2} && mod == 3 && rm == 0:
		s.execute = func(m *machine, s *decoded) { clear(m.tmm(s.dst.reg).data[:]) }
		return 5, nil
	case opcode == move && prefix != none && mod == 2 && rm == 4 && code[5]>>6 == 0:
		s.x.reg = code[5]>>3&7 | ^code[1]>>6&1<<3
		s.y = operand{memory, code[5]&7 | ^code[1]>>5&1<<3, 0, displacement(code[6:])}
		s.execute = moveRows(prefix == pF3)
		return 10, nil
	case mod == 3 && vvvv < 8:
		s.x.reg, s.y.reg = rm, vvvv
		dot := map[[2]byte]dotWords{{dotHalves, pF3}: dotBFloat16Words, {dotBytes, p66}: dotByteWords[uint8], {dotBytes, pF2}: dotByteWords[int8]}[form]
		if dot != nil {
			s.execute = dot.multiply
			return 5, nil
		}
	}
	return 0, errors.New("unknown form of an AMX instruction")
}

func displacement(code []byte) uint64 { return uint64(int32(binary.LittleEndian.Uint32(code))) }

func configureTmms(m *machine, s *decoded) {
	config := m.memory(&s.y)
	m.tmms = new([8]tmm)
	for i := range m.tmms {
		t := &m.tmms[i]
		t.rows, t.bytes = int(config[48+i]), int(binary.LittleEndian.Uint16(config[16+2*i:]))
		if config[0] != 1 || t.rows > len(t.data) || t.bytes > len(vector{}) {
			panic(undefined("a bad configuration"))
		}
	}
}

func (m *machine) tmm(i uint8) *tmm {
	if m.tmms == nil || m.tmms[i].rows == 0 {
		panic(undefined("a tile register with no shape"))
	}
	return &m.tmms[i]
}

func moveRows(store bool) func(*machine, *decoded) {
	return func(m *machine, s *decoded) {
		t := m.tmm(s.dst.reg)
		for i := range t.rows {
			row := bytesAt(m.address(&s.y)+uint64(i)*m.generals[s.x.reg], t.bytes)
			if store {
				copy(row, t.data[i][:])
			} else {
				copy(t.data[i][:], row)
			}
		}
	}
}

// dotWords adds the products of the parts of two words to a sum.
type dotWords func(sum, a, b uint32) uint32

func (dot dotWords) multiply(m *machine, s *decoded) {
	c, a, b := m.tmm(s.dst.reg), m.tmm(s.x.reg), m.tmm(s.y.reg)
	if c == a || c == b || a == b || c.rows != a.rows || a.bytes != 4*b.rows || b.bytes != c.bytes {
		panic(undefined("a product of tiles that do not match"))
	}
	for i := range c.rows {
		for j := range c.bytes / 4 {
			sum := c.data[i].lane(j)
			for k := range b.rows {
				sum = dot(sum, a.data[i].lane(k), b.data[k].lane(j))
			}
			c.data[i].setLane(j, sum)
		}
	}
}

func dotByteWords[A int8 | uint8](sum, a, b uint32) uint32 {
	for shift := 0; shift < 32; shift += 8 {
		sum += uint32(int32(A(a>>shift)) * int32(int8(b>>shift)))
	}
	return sum
}

// dotBFloat16Words rounds after each word. A processor adds in an order of its own.
func dotBFloat16Words(sum, a, b uint32) uint32 {
	float := func(bits uint32) float64 { return float64(math.Float32frombits(flushed(bits))) }
	return flushed(math.Float32bits(float32(float(sum) + float(a<<16)*float(b<<16) + float(a&^0xFFFF)*float(b&^0xFFFF))))
}
