package jit_test

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

func floatOfHalf(h asm.Half, bits uint16) float32 {
	if h == asm.Float16 {
		return float16.Frombits(bits).Float32()
	}
	return math.Float32frombits(uint32(bits) << 16)
}

func subnormal(x float32) bool { return x != 0 && math.Abs(float64(x)) < 0x1p-126 }

// roundsTo reports whether a half is what x may be rounded to.
func roundsTo(h asm.Half, x float32, got uint16) bool {
	want := float16.Fromfloat32(x).Float32()
	if h == asm.BFloat16 {
		_, exponent := math.Frexp(float64(x))
		step := math.Ldexp(1, max(exponent, -125)-8)
		want = float32(math.RoundToEven(float64(x)/step) * step)
	}
	y := floatOfHalf(h, got)
	return y == want || isNaN(x) && isNaN(y) || h == asm.BFloat16 && subnormal(x) && y == 0
}

func (m *model) LoadHalves(h asm.Half, dst asm.Vec, src asm.Operand) {
	halves := m.bytes(src, 2*m.traits.Lanes)
	m.vecs[dst] = m.each(func(i int) lane { return floatLane(floatOfHalf(h, binary.LittleEndian.Uint16(halves[2*i:]))) })
}

func (m *model) RoundToHalves(h asm.Half, v asm.Vec) {
	floats := m.vecs[v]
	m.vecs[v] = m.each(func(i int) lane {
		if 2*i >= len(floats) {
			return unspecified
		}
		const noPair = 0x12345678 // so that only allows can accept a result
		return lane{noPair, func(got uint32) bool {
			return roundsTo(h, floats[2*i].float(), uint16(got)) && roundsTo(h, floats[2*i+1].float(), uint16(got>>16))
		}}
	})
}

// dotHalves allows for two roundings of any kind, and anything where a term is not a normal number.
func dotHalves(acc float32, x, y []byte) lane {
	sum, size := float64(acc), math.Abs(float64(acc))
	for i := 0; i < 4; i += 2 {
		a, b := floatOfHalf(asm.BFloat16, binary.LittleEndian.Uint16(x[i:])), floatOfHalf(asm.BFloat16, binary.LittleEndian.Uint16(y[i:]))
		if subnormal(a) || subnormal(b) {
			return unspecified
		}
		sum, size = sum+float64(a)*float64(b), size+math.Abs(float64(a)*float64(b))
	}
	if !(size < math.MaxFloat32) {
		return unspecified
	}
	return lane{math.Float32bits(float32(sum)), func(got uint32) bool {
		return math.Abs(float64(math.Float32frombits(got))-sum) <= size*0x1p-22+0x1p-124
	}}
}

func checkHalves(r *rig) {
	for h, has := range []bool{asm.Float16: r.Float16, asm.BFloat16: r.BFloat16} {
		if !has {
			continue
		}
		all := r.pairedWith(memories[asm.Mem](r, 2*r.Lanes))
		for _, v := range r.aliasings(2, 4) {
			all = append(all, operands{dst: v[0], b: plain(v[1])})
		}
		for _, o := range all {
			r.check(fmt.Sprintf("half %d of %v", h, o), func(a asm.Assembler) { a.LoadHalves(asm.Half(h), o.dst, o.b.setUp(a)) })
			r.check(fmt.Sprintf("%d to half %d", o.dst, h), func(a asm.Assembler) { a.RoundToHalves(asm.Half(h), o.dst) })
		}
	}
}
