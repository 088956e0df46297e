package emulator

import (
	"encoding/binary"
	"math"
)

// Many instructions work on each block of 128 bits by itself.
const (
	blockBytes = 16
	blockLanes = 4
)

type vector [64]byte

func (v *vector) lane(i int) uint32       { return binary.LittleEndian.Uint32(v[i&15*4:]) }
func (v *vector) setLane(i int, x uint32) { binary.LittleEndian.PutUint32(v[i&15*4:], x) }
func (v *vector) half(i int) int16        { return int16(binary.LittleEndian.Uint16(v[i&31*2:])) }
func (v *vector) setHalf(i int, x int16)  { binary.LittleEndian.PutUint16(v[i&31*2:], uint16(x)) }
func (v *vector) float(i int) float32     { return math.Float32frombits(v.lane(i)) }
func (v *vector) block(i int) []byte      { return v[i*blockBytes:][:blockBytes] }

// sources is what a vector instruction reads.
type sources struct {
	old, x, y, test *vector // old is the destination's value
	lanes           int
	imm             int
}

// computation fills the first in.lanes lanes of out, which is zero and is none of the sources.
type computation func(out *vector, in *sources)

type vectorOp struct {
	compute computation
	// element is the number of bytes under each bit of a mask, or 0 if none is accepted.
	element int
	// blends says that the elements left out by the mask come from x.
	blends bool
	// memoryOnly says that the form on registers alone means something else.
	memoryOnly bool
}

func executeVector(m *machine, s *decoded) {
	in, out := &m.sources, &m.result
	in.old, in.x, in.y, in.test = &m.vectors[s.dst.reg], &m.vectors[s.x.reg], &m.vectors[s.y.reg], &m.vectors[s.test.reg]
	in.lanes, in.imm = s.width/4, int(s.imm)
	if s.y.kind == memory {
		in.y = m.load(s)
	}
	*out = vector{}
	s.compute(out, in)

	if s.dst.kind == memory {
		m.transfer(s, &s.dst, func(memory []byte, at int) { copy(memory, out[at:]) })
		return
	}
	if s.mask != 0 {
		kept := in.old
		if s.zeroing {
			kept = new(vector)
		} else if s.blends {
			kept = in.x
		}
		for at := 0; at < s.width; at += s.element {
			if m.masks[s.mask]>>(at/s.element)&1 == 0 {
				copy(out[at:at+s.element], kept[at:])
			}
		}
	}
	*in.old = *out
}

func (m *machine) load(s *decoded) *vector {
	v := &m.loaded
	*v = vector{}
	m.transfer(s, &s.y, func(memory []byte, at int) { copy(v[at:], memory) })
	if s.broadcast {
		word := v.lane(0)
		for i := range len(v) / 4 {
			v.setLane(i, word)
		}
	}
	return v
}

// transfer calls move on the parts of a memory operand that the mask lets through.
func (m *machine) transfer(s *decoded, o *operand, move func(memory []byte, at int)) {
	address := m.address(o)
	if s.aligned && address%blockBytes != 0 {
		panic(misaligned(address))
	}
	if s.mask == 0 || s.broadcast {
		move(bytesAt(address, o.bytes), 0)
		return
	}
	for at := 0; at < o.bytes; at += s.element {
		if m.masks[s.mask]>>(at/s.element)&1 != 0 {
			move(bytesAt(address+uint64(at), s.element), at)
		}
	}
}
