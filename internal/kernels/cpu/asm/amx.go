package asm

// Tmm is one of AMX's tile registers, from 0 to Tmms-1.
type Tmm uint8

// The number of tile registers, and the most rows, and 32-bit words in a row, that one holds.
const (
	Tmms     = 8
	TmmRows  = 16
	TmmWords = 16
)

// TmmShape is the part of a tile register that is in use.
type TmmShape struct{ Rows, Words int }

// TmmProduct is a way to multiply two tiles. Word k of a row of the first meets row k of the second.
type TmmProduct uint8

// The products. The second tile holds bfloat16 for the first of them, and int8 for the others.
const (
	// TmmBFloat16 sums in float32, and takes subnormal numbers for zero.
	TmmBFloat16 TmmProduct = iota
	TmmUint8
	TmmInt8
)

// AMXAssembler is an Assembler with Traits.AMX, at 16 lanes.
type AMXAssembler interface {
	Assembler

	// ConfigureTmms clears the tile registers and sets their shapes until the routine returns.
	// It comes before any of the rest, and after every Arg.
	ConfigureTmms(shapes [Tmms]TmmShape)
	// LoadTmm fills dst from rows that lie stride bytes apart.
	LoadTmm(dst Tmm, m Mem, stride int)
	// StoreTmm writes src to rows that lie stride bytes apart.
	StoreTmm(m Mem, stride int, src Tmm)
	// ZeroTmm clears dst.
	ZeroTmm(dst Tmm)
	// DotTmm adds the matrix product of a and b to acc. The three must differ.
	DotTmm(p TmmProduct, acc, a, b Tmm)
	// PrefetchToL2 is Prefetch for a line that would only crowd L1.
	PrefetchToL2(m Mem)
}
