package arm64

import "github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"

// direction holds the instructions that move the first bytes of a vector, one element of it,
// and two whole vectors.
type direction struct{ prefix, element, pair opcode }

var (
	loads  = direction{ldur, ld1, ldp}
	stores = direction{stur, st1, stp}
)

// wholeTransfer describes a load or store of a whole vector.
type wholeTransfer struct {
	direction direction
	vec       vreg
	base      xreg
	offset    int64
	end       int // the length of the code just after it
}

func (a *assembler) Load(dst asm.Vec, m asm.Mem, bytes int) {
	if bytes == 0 {
		a.Zero(dst)
	} else if a.CheckBytes(bytes) {
		a.transfer(loads, a.vec(dst), m, bytes)
	}
}

func (a *assembler) Store(m asm.Mem, src asm.Vec, bytes int) {
	if a.CheckStore(m, bytes) && bytes > 0 {
		a.transfer(stores, a.vec(src), m, bytes)
	}
}

// transfer moves the first bytes of v in ever smaller pieces. Loading the first clears the rest.
func (a *assembler) transfer(d direction, v vreg, m asm.Mem, bytes int) {
	first := vectorAccess(d.prefix, sizeWithin(bytes))
	base, offset := a.reach(m, first.reaches)
	if bytes == vectorBytes && a.pairUp(wholeTransfer{d, v, base, offset, len(a.code) + 1}) {
		return
	}
	a.emit(first.encode(base, offset) | opcode(v))
	for at := first.size.bytes(); at < bytes; {
		s := sizeWithin(bytes - at)
		a.lane(d.element, v, s, at, a.exactly(m.Plus(at)))
		at += s.bytes()
	}
}

// pairUp merges next with the instruction just before it, if they move adjacent vectors.
// No branch lands between them: a loop's head follows the setting of its counter.
func (a *assembler) pairUp(next wholeTransfer) bool {
	low, high := a.unpaired, next
	consecutive := low.end == len(a.code) && low.direction == next.direction && low.base == next.base
	if high.offset < low.offset {
		low, high = high, low
	}
	// An ldp of one register twice is unpredictable.
	if !consecutive || high.offset-low.offset != vectorBytes || !pairReaches(low.offset) ||
		next.direction == loads && low.vec == high.vec {
		a.unpaired = next
		return false
	}
	a.code = a.code[:len(a.code)-1]
	a.pair(next.direction.pair, low.vec, high.vec, low.base, low.offset)
	a.unpaired = wholeTransfer{}
	return true
}

func (a *assembler) Broadcast(dst asm.Vec, m asm.Mem) {
	a.emit(ld1r | fields(a.vec(dst), a.exactly(m), xreg(0)))
}

func (a *assembler) Zero(dst asm.Vec) { a.emit(moviZero | opcode(a.vec(dst))) }
