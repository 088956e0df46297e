package routine

import (
	"encoding/binary"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// alignment is that of a routine and of its pool, in bytes.
const alignment = 64

// MaxLanes is the number of lanes in the widest vector of any instruction set.
const MaxLanes = 16

type vector [MaxLanes]uint32

// Const implements asm.Assembler. Equal vectors share an address.
func (b *Base) Const(words ...uint32) asm.Mem {
	if !b.InRange("number of constant words", len(words), 1, b.traits.Lanes) {
		return asm.Mem{Base: asm.Pool}
	}
	if offset, ok := b.splats[words[0]]; ok && len(words) == 1 {
		return asm.Mem{Base: asm.Pool, Disp: offset}
	}
	var v vector
	for i := 0; i < b.traits.Lanes; i += len(words) {
		copy(v[i:b.traits.Lanes], words)
	}
	offset, ok := b.offsets[v]
	if !ok {
		offset = len(b.pool)
		b.offsets[v] = offset
		for _, word := range v[:b.traits.Lanes] {
			b.pool = binary.LittleEndian.AppendUint32(b.pool, word)
		}
	}
	if len(words) == 1 {
		b.splats[words[0]] = offset
	}
	return asm.Mem{Base: asm.Pool, Disp: offset}
}

// ConstBytes is Const for 16 bytes.
func (b *Base) ConstBytes(bytes [16]byte) asm.Mem {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(bytes[4*i:]) }
	return b.Const(word(0), word(1), word(2), word(3))
}

// Pool returns the constants, which follow the code at the next multiple of the alignment.
func (b *Base) Pool() []byte { return b.pool }

// Align rounds an offset up to where a routine or a pool can start.
func Align(offset int) int { return (offset + alignment - 1) &^ (alignment - 1) }
