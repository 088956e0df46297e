package x86

import (
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm/routine"
)

var widenings = [...]*opcode{
	asm.Uint8To32: pmovzxbd,
	asm.Int8To32:  pmovsxbd,
	asm.Uint8To16: pmovzxbw,
	asm.Int8To16:  pmovsxbw,
}

var dotProducts = [...]*opcode{asm.Pairs: pdpwssd, asm.Quads: pdpbusd, asm.BFloat16Pairs: dpbf16ps}

func (a *assembler) Widen(w asm.Widening, dst asm.Vec, src asm.Operand) {
	if a.InRange("widening", int(w), 0, len(widenings)-1) {
		a.unary(widenings[w], a.vec(dst), a.source(src), 0)
	}
}

func (a *assembler) Narrow(src []asm.Vec, signed bool, temp asm.Vec) {
	if !a.CheckNarrow(src) {
		return
	}
	low := a.vec(src[0])
	high := low
	a.binary(packssdw, low, low, direct(a.vec(src[min(1, len(src)-1)])), 0)
	if len(src) == 4 {
		high = a.vec(src[2])
		a.binary(packssdw, high, high, direct(a.vec(src[3])), 0)
	}
	toBytes := packuswb
	if signed {
		toBytes = packsswb
	}
	a.binary(toBytes, low, low, direct(high), 0)
	if a.width == xmm {
		return
	}

	// Packing works within blocks: lane i of each now holds that block of src[i].
	a.CheckDistinct("Narrow", src[0], temp)
	var from [routine.MaxLanes]int
	blocks := a.Lanes() / blockLanes
	for i := range a.Lanes() {
		from[i] = i%blocks*blockLanes + i/blocks
	}
	a.permute(low, direct(low), from[:a.Lanes()], a.vec(temp))
}

func (a *assembler) Dot(p asm.Product, acc, x asm.Vec, y asm.Operand, temp asm.Vec) {
	if !a.CheckProduct(p) {
		return
	}
	sum, left, right := a.vec(acc), a.vec(x), a.factor(y)
	if a.vnni {
		in := instruction{op: dotProducts[p], width: a.width, reg: sum, vvvv: left, rm: right}
		if a.avx512 {
			a.evex(&in) // the VEX form is another extension, which the processor may lack
		} else {
			a.vex(&in)
		}
		return
	}

	products := sseScratch
	if !a.sse {
		a.CheckDistinct("Dot", acc, temp)
		products = a.vec(temp)
	}
	if right.broadcast { // which instructions on words cannot do for themselves
		a.CheckDistinct("Dot", x, temp)
		right.broadcast = false
		a.unary(broadcastss, products, right, 0)
		right = direct(products)
	}
	a.binary(pmaddwd, products, left, right, 0)
	a.binary(paddd, sum, sum, direct(products), 0)
}
