package x86

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// transfer is a pair of instructions that move data in and out of a vector.
type transfer struct{ load, store *opcode }

var (
	// prefixes move the first bytes of a register, by their number. The loads clear the rest.
	prefixes = [zmm + 1]transfer{
		4:   {movss, movssStore},
		8:   {movsd, movsdStore},
		xmm: {movups, movupsStore},
		ymm: {movups, movupsStore},
		zmm: {movups, movupsStore},
	}
	// elements move one element of an xmm register, by its size.
	elements = [...]transfer{1: {pinsrb, pextrb}, 2: {pinsrw, pextrw}, 4: {pinsrd, pextrd}}

	maskedLanes = transfer{movups, movupsStore}
	maskedBytes = transfer{movdqu8, movdqu8Store}
)

func (a *assembler) Load(dst asm.Vec, m asm.Mem, bytes int) {
	if a.CheckBytes(bytes) {
		a.load(a.vec(dst), m, bytes)
	}
}

func (a *assembler) load(dst register, m asm.Mem, bytes int) {
	switch {
	case bytes == 0:
		a.zero(dst)
	case prefixes[bytes].load != nil:
		a.emit(&instruction{op: prefixes[bytes].load, width: widthFor(bytes), reg: dst, rm: a.mem(m)})
	case a.avx512:
		t, k := a.masked(bytes)
		a.emit(&instruction{op: t.load, width: widthFor(bytes), reg: dst, rm: a.mem(m), mask: k, zeroing: true})
	case bytes > int(xmm):
		a.load(dst, m.Plus(int(xmm)), bytes-int(xmm))
		a.binary(insertf128, dst, dst, direct(dst), 1)
		a.binary(insertf128, dst, dst, a.mem(m), 0)
	default:
		at := longestPrefix(bytes)
		a.load(dst, m, at)
		for size := 4; at < bytes; size /= 2 {
			if at+size <= bytes {
				a.emit(&instruction{op: elements[size].load, width: xmm, reg: dst, vvvv: dst, rm: a.mem(m.Plus(at)), imm: uint8(at / size)})
				at += size
			}
		}
	}
}

func (a *assembler) Store(m asm.Mem, src asm.Vec, bytes int) {
	if a.CheckStore(m, bytes) {
		a.store(m, a.vec(src), bytes)
	}
}

func (a *assembler) store(m asm.Mem, src register, bytes int) {
	const swapHalves = 0x01
	switch {
	case bytes == 0:
	case prefixes[bytes].store != nil:
		a.emit(&instruction{op: prefixes[bytes].store, width: widthFor(bytes), reg: src, rm: a.mem(m)})
	case a.avx512:
		t, k := a.masked(bytes)
		a.emit(&instruction{op: t.store, width: widthFor(bytes), reg: src, rm: a.mem(m), mask: k})
	case bytes > int(xmm):
		// AVX2 has no register to spare, and its masked store is microcoded on AMD.
		a.store(m, src, int(xmm))
		a.binary(perm2f128, src, src, direct(src), swapHalves)
		a.store(m.Plus(int(xmm)), src, bytes-int(xmm))
		a.binary(perm2f128, src, src, direct(src), swapHalves)
	default:
		at := longestPrefix(bytes)
		a.store(m, src, at)
		for size := 4; at < bytes; size /= 2 {
			if at+size <= bytes {
				a.emit(&instruction{op: elements[size].store, width: xmm, reg: src, rm: a.mem(m.Plus(at)), imm: uint8(at / size)})
				at += size
			}
		}
	}
}

// masked returns the moves and the mask for the first bytes of a vector.
func (a *assembler) masked(bytes int) (transfer, register) {
	if bytes%4 == 0 {
		return maskedLanes, a.mask(1<<(bytes/4) - 1)
	}
	return maskedBytes, a.mask(1<<bytes - 1)
}

// widthFor returns the narrowest vector that holds that many bytes.
func widthFor(bytes int) width {
	w := xmm
	for int(w) < bytes {
		w *= 2
	}
	return w
}

// longestPrefix returns how many of these bytes one of the prefixes can move, which may be none.
func longestPrefix(bytes int) int {
	for bytes > 0 && prefixes[bytes].load == nil {
		bytes--
	}
	return bytes
}

func (a *assembler) Broadcast(dst asm.Vec, m asm.Mem) {
	d := a.vec(dst)
	if a.sse {
		a.load(d, m, 4)
		a.binary(shufps, d, d, direct(d), 0)
		return
	}
	a.unary(broadcastss, d, a.mem(m), 0)
}

func (a *assembler) Zero(dst asm.Vec) { a.zero(a.vec(dst)) }

// zero works on the low 128 bits, since VEX and EVEX clear the rest.
func (a *assembler) zero(dst register) {
	a.emit(&instruction{op: xorps, width: xmm, reg: dst, vvvv: dst, rm: direct(dst)})
}
