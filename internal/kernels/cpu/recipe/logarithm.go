package recipe

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// logRatio sets t2 to scale * log((1+t0)/(1-t0)), by so many terms of its series.
func (r *Recipe) logRatio(terms int, scale float32) {
	series := lists.Of(terms, func(i int) float32 { return 2 * scale / float32(2*i+1) })
	r.binary(asm.Mul, t1, t0, t0)
	r.polynomial(t2, t1, series...)
	r.binary(asm.Mul, t2, t2, t0)
}

// softplus is max(x, 0) + log(1 + u) for u = e^-|x|.
func (r *Recipe) softplus() {
	r.binary(asm.Or, t0, x, signBit)
	r.expOf(t0, t0, 1, infinity)
	r.binary(asm.Add, t1, t0, number(2))
	r.binary(asm.Div, t0, t0, t1)
	r.logRatio(7, 1)
	r.binary(asm.Max, x, number(0), x)
	r.binary(asm.Add, x, x, t2)
}

// log is twice the logarithm of the square root, which is never subnormal, and is NaN below zero.
func (r *Recipe) log() {
	const one, rootHalf, mantissa, greatest = 0x3f800000, 0x3f3504f3, 1<<23 - 1, 0x7f7fffff
	r.unary(asm.Sqrt, x, x)
	r.binary(asm.And, x, x, magnitude)

	// Split it into 2^e * m, with m between the square roots of 1/2 and 2.
	r.binary(asm.AddInt, t3, x, bits(one-rootHalf))
	r.binary(asm.And, t0, t3, bits(mantissa))
	r.binary(asm.AddInt, t0, t0, bits(rootHalf))
	r.shift(t3, t3, -23)
	r.binary(asm.SubInt, t3, t3, bits(127))
	r.unary(asm.ToFloat, t3, t3)

	r.binary(asm.Add, t1, t0, number(1))
	r.binary(asm.Sub, t0, t0, number(1))
	r.binary(asm.Div, t0, t0, t1)
	r.logRatio(5, 2)
	r.horner(t3, number(2*math.Ln2), t2)

	r.binary(asm.SubInt, t0, x, bits(1))
	r.ifNegative(t3, t0, number(-infinity), t3)
	r.binary(asm.SubInt, t0, bits(greatest), x)
	r.ifNegative(x, t0, x, t3)
}

// pow takes a root or a logarithm where the exponent is a fixed fraction, so that no sign is at stake.
func (r *Recipe) pow(base, exponent Value) {
	e := math.Float32frombits(exponent.Bits)
	if exponent.Slot != Constant || float64(e) == math.Floor(float64(e)) {
		r.Scalar = true
		r.emit(x, Instruction{Kind: Power, A: base, B: exponent})
		return
	}
	// -Inf and -0 have the powers of Inf and 0. Only -Inf, or a NaN, leaves this sum negative.
	r.binary(asm.Add, t0, x, number(math.MaxFloat32))
	r.binary(asm.And, t1, x, magnitude)
	r.ifNegative(x, t0, t1, x)
	r.binary(asm.Add, x, x, number(0))
	switch e {
	case 0.5:
		r.unary(asm.Sqrt, x, x)
	case -0.5:
		r.unary(asm.Sqrt, x, x)
		r.binary(asm.Div, x, number(1), x)
	default:
		r.log()
		r.expOf(x, x, e, 128)
	}
}
