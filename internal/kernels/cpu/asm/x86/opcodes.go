package x86

// prefix is a mandatory prefix, numbered as in VEX.pp.
type prefix uint8

const (
	noPrefix prefix = iota
	p66
	pF3
	pF2
)

var prefixBytes = [...]byte{p66: 0x66, pF3: 0xF3, pF2: 0xF2}

// escape is an opcode map, numbered as in VEX.mmmmm.
type escape uint8

const (
	noEscape escape = iota
	x0F
	x0F38
	x0F3A
)

var escapeBytes = [...][]byte{x0F: {0x0F}, x0F38: {0x0F, 0x38}, x0F3A: {0x0F, 0x3A}}

type flags uint8

const (
	imm8     flags = 1 << iota // ends with an immediate byte
	commutes                   // its sources may be swapped
	w1                         // sets REX.W or VEX.W
	evexW1                     // sets EVEX.W
	noEVEX
	evexOnly
)

// opcode describes an instruction in all of its encodings: legacy, VEX and EVEX.
type opcode struct {
	prefix prefix
	escape escape
	code   byte
	flags  flags
	// digit fills the reg field, where that is a part of the opcode.
	digit register
	// A memory operand has scalarBytes bytes, or else is a vector halved that many times.
	scalarBytes, halvings uint8
}

func define(p prefix, e escape, code byte, f flags) *opcode {
	return &opcode{prefix: p, escape: e, code: code, flags: f}
}

func (o opcode) withDigit(digit register) *opcode { o.digit = digit; return &o }
func (o opcode) scalar(bytes uint8) *opcode       { o.scalarBytes = bytes; return &o }
func (o opcode) halved(times uint8) *opcode       { o.halvings = times; return &o }

func (o *opcode) has(f flags) bool { return o.flags&f != 0 }

// Instructions on general registers.
var (
	add        = define(noPrefix, noEscape, 0x03, w1)
	addImm8    = define(noPrefix, noEscape, 0x83, w1|imm8).withDigit(0)
	addImm32   = define(noPrefix, noEscape, 0x81, w1).withDigit(0)
	dec        = define(noPrefix, noEscape, 0xFF, w1).withDigit(1)
	lea        = define(noPrefix, noEscape, 0x8D, w1)
	mov        = define(noPrefix, noEscape, 0x8B, w1)
	or32       = define(noPrefix, noEscape, 0x0B, 0)
	movsxd     = define(noPrefix, noEscape, 0x63, w1)
	prefetcht0 = define(noPrefix, x0F, 0x18, 0).withDigit(1)
)

// Moves. A store, or an extraction, has its source in the reg field.
var (
	movaps       = define(noPrefix, x0F, 0x28, 0)
	movapsStore  = define(noPrefix, x0F, 0x29, 0)
	movups       = define(noPrefix, x0F, 0x10, 0)
	movupsStore  = define(noPrefix, x0F, 0x11, 0)
	movss        = define(pF3, x0F, 0x10, 0).scalar(4)
	movssStore   = define(pF3, x0F, 0x11, 0).scalar(4)
	movsd        = define(pF2, x0F, 0x10, evexW1).scalar(8)
	movsdStore   = define(pF2, x0F, 0x11, evexW1).scalar(8)
	movdqu8      = define(pF2, x0F, 0x6F, evexOnly)
	movdqu8Store = define(pF2, x0F, 0x7F, evexOnly)
	broadcastss  = define(p66, x0F38, 0x18, 0).scalar(4)
	pinsrb       = define(p66, x0F3A, 0x20, imm8).scalar(1)
	pinsrw       = define(p66, x0F, 0xC4, imm8).scalar(2)
	pinsrd       = define(p66, x0F3A, 0x22, imm8).scalar(4)
	pextrb       = define(p66, x0F3A, 0x14, imm8).scalar(1)
	pextrw       = define(p66, x0F3A, 0x15, imm8).scalar(2)
	pextrd       = define(p66, x0F3A, 0x16, imm8).scalar(4)
	kmovq        = define(noPrefix, x0F, 0x90, w1|noEVEX)
	pmovd2m      = define(pF3, x0F38, 0x39, evexOnly)
	pmovb2m      = define(pF3, x0F38, 0x29, evexOnly)
)

// Floating-point arithmetic.
var (
	addps      = define(noPrefix, x0F, 0x58, commutes)
	subps      = define(noPrefix, x0F, 0x5C, 0)
	mulps      = define(noPrefix, x0F, 0x59, commutes)
	divps      = define(noPrefix, x0F, 0x5E, 0)
	minps      = define(noPrefix, x0F, 0x5D, 0)
	maxps      = define(noPrefix, x0F, 0x5F, 0)
	sqrtps     = define(noPrefix, x0F, 0x51, 0)
	roundps    = define(p66, x0F3A, 0x08, imm8) // vrndscaleps in EVEX
	cvtps2dq   = define(p66, x0F, 0x5B, 0)
	cvtdq2ps   = define(noPrefix, x0F, 0x5B, 0)
	fmadd213ps = define(p66, x0F38, 0xA8, 0)
	fmadd231ps = define(p66, x0F38, 0xB8, 0)
)

// Halves. cvtps2ph has its source in the reg field.
var (
	cvtph2ps     = define(p66, x0F38, 0x13, 0).halved(1)
	cvtps2ph     = define(p66, x0F3A, 0x1D, imm8).halved(1)
	cvtneps2bf16 = define(pF3, x0F38, 0x72, evexOnly)
	dpbf16ps     = define(pF3, x0F38, 0x52, evexOnly)
	pmovzxwd     = define(p66, x0F38, 0x33, 0).halved(1)
)

// Bitwise and integer arithmetic.
var (
	andps    = define(noPrefix, x0F, 0x54, commutes)
	orps     = define(noPrefix, x0F, 0x56, commutes)
	xorps    = define(noPrefix, x0F, 0x57, commutes)
	paddd    = define(p66, x0F, 0xFE, commutes)
	psubd    = define(p66, x0F, 0xFA, 0)
	psubsb   = define(p66, x0F, 0xE8, 0)
	pcmpeqd  = define(p66, x0F, 0x76, commutes|noEVEX)
	pslld    = define(p66, x0F, 0x72, imm8).withDigit(6)
	psrld    = define(p66, x0F, 0x72, imm8).withDigit(2)
	pmaddwd  = define(p66, x0F, 0xF5, commutes)
	pdpbusd  = define(p66, x0F38, 0x50, 0)
	pdpwssd  = define(p66, x0F38, 0x52, 0)
	pmovzxbd = define(p66, x0F38, 0x31, 0).halved(2)
	pmovsxbd = define(p66, x0F38, 0x21, 0).halved(2)
	pmovzxbw = define(p66, x0F38, 0x30, 0).halved(1)
	pmovsxbw = define(p66, x0F38, 0x20, 0).halved(1)
	packssdw = define(p66, x0F, 0x6B, 0)
	packsswb = define(p66, x0F, 0x63, 0)
	packuswb = define(p66, x0F, 0x67, 0)
)

// Blends and shuffles.
var (
	blendps    = define(p66, x0F3A, 0x0C, imm8|noEVEX)
	blendvps   = define(p66, x0F38, 0x14, noEVEX)      // SSE only: the test is in xmm0
	vblendvps  = define(p66, x0F3A, 0x4A, imm8|noEVEX) // the test is in the immediate's high half
	blendmps   = define(p66, x0F38, 0x65, evexOnly)
	shufps     = define(noPrefix, x0F, 0xC6, imm8)
	pshufb     = define(p66, x0F38, 0x00, 0)
	pshufd     = define(p66, x0F, 0x70, imm8)
	permps     = define(p66, x0F38, 0x16, 0)
	permi2b    = define(p66, x0F38, 0x75, evexOnly)
	perm2f128  = define(p66, x0F3A, 0x06, imm8|noEVEX)
	insertf128 = define(p66, x0F3A, 0x18, imm8|noEVEX)
	shuff32x4  = define(p66, x0F3A, 0x23, imm8|evexOnly)
)

// Instructions without operands.
const (
	vzeroupper = "\xC5\xF8\x77"
	ret        = "\xC3"
	int3       = 0xCC
)

// nops are the no-ops of each length that Intel recommends.
var nops = [...]string{
	"\x90",
	"\x66\x90",
	"\x0F\x1F\x00",
	"\x0F\x1F\x40\x00",
	"\x0F\x1F\x44\x00\x00",
	"\x66\x0F\x1F\x44\x00\x00",
	"\x0F\x1F\x80\x00\x00\x00\x00",
	"\x0F\x1F\x84\x00\x00\x00\x00\x00",
	"\x66\x0F\x1F\x84\x00\x00\x00\x00\x00",
}
