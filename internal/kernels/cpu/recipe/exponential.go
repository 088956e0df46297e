package recipe

import (
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

// exp2Series is the minimax polynomial for 2^f on 0..1 that is exact at 0. Its relative error is under 1e-7.
var exp2Series = []float32{1, 0.693151312, 0.24016445, 0.0557999132, 0.00901703022, 0.00186713011}

// splitExponent leaves the fraction of t0 in t0, and two to the power of its whole part in t1.
// That is 0 below the normal numbers, and infinite from 128 up, unless most is lower.
func (r *Recipe) splitExponent(most float32) {
	const shifter = 3<<22 + 127 // leaves a biased exponent in the low bits
	r.clamp(t0, -127, most)
	r.unary(asm.Floor, t1, t0)
	r.binary(asm.Sub, t0, t0, t1)
	r.binary(asm.Add, t1, t1, number(shifter))
	r.shift(t1, t1, 23)
}

// exp2 leaves two factors of 2^t0 in t1 and t2.
func (r *Recipe) exp2(most float32) {
	r.splitExponent(most)
	r.polynomial(t2, t0, exp2Series...)
}

// expOf sets dst to e^(factor*a).
func (r *Recipe) expOf(dst, a Value, factor, most float32) {
	r.binary(asm.Mul, t0, a, number(factor*math.Log2E))
	r.exp2(most)
	r.binary(asm.Mul, dst, t1, t2)
}

// exp2Cubic is exp2Series with a relative error under 1e-4, which rounding to bfloat16 hides.
var exp2Cubic = []float32{1, 0.695116786, 0.227644956, 0.0770670533}

// ExpOfNonPositive returns e^x for a softmax, whose x is never above 0. If coarse, it suits only
// a result that is rounded to bfloat16.
func ExpOfNonPositive(coarse bool) (r Recipe) {
	series := exp2Series
	if coarse {
		series = exp2Cubic
	}
	r.binary(asm.Mul, t0, x, number(math.Log2E))
	r.splitExponent(infinity)
	r.polynomial(x, t0, series...)
	r.binary(asm.Mul, x, x, t1)
	return r
}

func (r *Recipe) exp() { r.expOf(x, x, 1, 128) }

// overOnePlusExp2 sets x to numerator / (1 + 2^t0).
func (r *Recipe) overOnePlusExp2(numerator Value) {
	r.exp2(128)
	r.horner(t2, t1, number(1))
	r.binary(asm.Div, x, numerator, t2)
}

func (r *Recipe) sigmoid() {
	r.binary(asm.Mul, t0, x, number(-math.Log2E))
	r.overOnePlusExp2(number(1))
}

func (r *Recipe) silu(alpha float32) {
	r.binary(asm.Mul, t0, x, number(-math.Log2E*alpha))
	r.overOnePlusExp2(x)
}

func (r *Recipe) geluTanh() {
	slope := float32(-math.Log2E * math.Sqrt(8/math.Pi))
	r.binary(asm.Mul, t1, x, x)
	r.polynomial(t0, t1, slope, slope*0.044715)
	r.binary(asm.Mul, t0, t0, x)
	r.overOnePlusExp2(x)
}

// tanh is m/(m+2) for m = e^2|x| - 1, which is formed without cancellation.
func (r *Recipe) tanh() {
	r.binary(asm.And, t0, x, magnitude)
	r.binary(asm.Mul, t0, t0, number(2*math.Log2E))
	r.splitExponent(60)
	r.polynomial(t2, t0, exp2Series[1:]...)
	r.binary(asm.Mul, t2, t2, t0)
	r.binary(asm.Sub, t0, t1, number(1))
	r.horner(t2, t1, t0)
	r.binary(asm.Add, t0, t2, number(2))
	r.binary(asm.Div, t2, t2, t0)
	r.withSignOfX(t2)
}

func (r *Recipe) withSignOfX(v Value) {
	r.binary(asm.And, x, x, signBit)
	r.binary(asm.Or, x, x, v)
}

func (r *Recipe) elu(alpha float32) {
	r.expOf(t0, x, 1, 1)
	r.polynomial(t1, t0, -alpha, alpha)
	r.ifNegative(x, x, t1, x)
}

// mish is x*n/(n+2) for n = e^x * (e^x + 2).
func (r *Recipe) mish() {
	r.expOf(t0, x, 1, 30)
	r.binary(asm.Add, t1, t0, number(2))
	r.binary(asm.Mul, t0, t0, t1)
	r.binary(asm.Add, t1, t0, number(2))
	r.binary(asm.Div, t0, t0, t1)
	r.binary(asm.Mul, x, x, t0)
}

// erfc sets t2 to scale * erfc(factor*|x|), by Abramowitz and Stegun's 7.1.26. It is within 2e-7.
func (r *Recipe) erfc(factor, scale float32) {
	r.binary(asm.Mul, t0, x, x)
	r.expOf(t2, t0, -factor*factor, infinity)
	r.binary(asm.And, t1, x, magnitude)
	r.polynomial(t0, t1, 1, 0.3275911*factor)
	r.binary(asm.Div, t0, number(1), t0)
	r.polynomial(t1, t0, 0, 0.254829592*scale, -0.284496736*scale, 1.421413741*scale, -1.453152027*scale, 1.061405429*scale)
	r.binary(asm.Mul, t2, t2, t1)
}

func (r *Recipe) erf() {
	r.erfc(1, 1)
	r.binary(asm.Sub, t2, number(1), t2)
	r.binary(asm.And, t2, t2, magnitude)
	r.withSignOfX(t2)
}

func (r *Recipe) gelu() {
	r.erfc(1/math.Sqrt2, 0.5)
	r.binary(asm.Sub, t1, number(1), t2)
	r.ifNegative(t2, x, t2, t1)
	r.binary(asm.Mul, x, x, t2)
}
