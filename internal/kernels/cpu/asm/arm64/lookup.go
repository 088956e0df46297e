package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// Lookup reads the table 32 entries at a time. An index that is out of range leaves its byte alone.
func (a *assembler) Lookup(vectors []asm.Vec, table *[256]byte, spare []asm.Vec) {
	const entries, twoRegisters = 32, 1 << 13
	if !a.CheckLookup(vectors, spare) {
		return
	}
	rows, step, indices := a.vec(spare[0]), a.vec(spare[2]), spare[3:]
	a.Load(spare[2], a.Const(0x01010101*entries), vectorBytes)
	for i, v := range vectors {
		a.move(a.vec(indices[i]), a.vec(v))
	}
	for first := 0; first < len(table); first += entries {
		a.Load(spare[0], a.ConstBytes([16]byte(table[first:])), vectorBytes)
		a.Load(spare[1], a.ConstBytes([16]byte(table[first+16:])), vectorBytes)
		for i, v := range vectors {
			index := a.vec(indices[i])
			if first > 0 {
				a.binary(subBytes, index, index, step)
			}
			a.binary(tbx|twoRegisters, a.vec(v), rows, index)
		}
	}
}
