package x86

import (
	"encoding/binary"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// rowStride is the index register of a tile's address. The arguments have all been read by then.
const rowStride = args

const tilerelease = "\xC4\xE2\x78\x49\xC0"

var (
	ldtilecfg  = define(noPrefix, x0F38, 0x49, 0)
	tilezero   = define(pF2, x0F38, 0x49, 0)
	tileloadd  = define(pF2, x0F38, 0x4B, 0)
	tilestored = define(pF3, x0F38, 0x4B, 0)
	prefetcht1 = define(noPrefix, x0F, 0x18, 0).withDigit(2)

	tmmProducts = [...]*opcode{
		asm.TmmBFloat16: define(pF3, x0F38, 0x5C, 0), // tdpbf16ps
		asm.TmmUint8:    define(p66, x0F38, 0x5E, 0), // tdpbusd
		asm.TmmInt8:     define(pF2, x0F38, 0x5E, 0), // tdpbssd
	}
)

func (a *assembler) ConfigureTmms(shapes [asm.Tmms]asm.TmmShape) {
	const palette, bytesPerRow, rows = 0, 16, 48 // offsets in the configuration
	if !a.Traits().AMX || a.width != zmm {
		a.Failf("no tile registers")
		return
	}
	var config [zmm]byte
	config[palette] = 1
	for i, shape := range shapes {
		a.InRange("rows of a tile", shape.Rows, 1, asm.TmmRows)
		a.InRange("words in a tile's row", shape.Words, 1, asm.TmmWords)
		binary.LittleEndian.PutUint16(config[bytesPerRow+2*i:], uint16(4*shape.Words))
		config[rows+i] = byte(shape.Rows)
	}
	words := lists.Of(len(config)/4, func(i int) uint32 { return binary.LittleEndian.Uint32(config[4*i:]) })
	a.tmms = &shapes
	a.vex(&instruction{op: ldtilecfg, rm: a.mem(a.Const(words...))})
}

func (a *assembler) tmm(t asm.Tmm) register {
	if a.tmms == nil {
		a.Failf("the tile registers are not configured")
	}
	a.InRange("tile register", int(t), 0, asm.Tmms-1)
	return register(t % asm.Tmms)
}

func (a *assembler) LoadTmm(dst asm.Tmm, m asm.Mem, stride int) {
	a.moveRows(tileloadd, dst, m, stride)
}

func (a *assembler) StoreTmm(m asm.Mem, stride int, src asm.Tmm) {
	a.moveRows(tilestored, src, m, stride)
}

// moveRows encodes the only instructions whose address has an index.
func (a *assembler) moveRows(op *opcode, t asm.Tmm, m asm.Mem, stride int) {
	const modDisp32, rmSIB = 0x80, 4
	address := a.mem(m)
	if address.place != inMemory {
		a.Failf("a tile cannot lie in the constant pool")
	}
	a.moveConstant(rowStride, int64(stride))
	notX, notB := byte(1-rowStride>>3), byte(1-address.reg>>3)
	a.code = append(a.code, 0xC4, 1<<7|notX<<6|notB<<5|byte(op.escape), 15<<3|byte(op.prefix),
		op.code, modDisp32|byte(a.tmm(t))<<3|rmSIB, byte(rowStride&7)<<3|byte(address.reg&7))
	a.code = appendInt32(a.code, address.disp)
}

func (a *assembler) ZeroTmm(dst asm.Tmm) { a.vex(&instruction{op: tilezero, reg: a.tmm(dst)}) }

func (a *assembler) DotTmm(p asm.TmmProduct, acc, x, y asm.Tmm) {
	in := instruction{op: tmmProducts[p], reg: a.tmm(acc), rm: direct(a.tmm(x)), vvvv: a.tmm(y)}
	if a.Err() != nil {
		return
	}
	s := a.tmms
	if acc == x || acc == y || x == y || s[acc].Rows != s[x].Rows || s[x].Words != s[y].Rows || s[y].Words != s[acc].Words {
		a.Failf("tiles %d and %d have no product in tile %d", x, y, acc)
	}
	a.vex(&in)
}

func (a *assembler) PrefetchToL2(m asm.Mem) { a.general(prefetcht1, prefetcht1.digit, a.mem(m)) }
