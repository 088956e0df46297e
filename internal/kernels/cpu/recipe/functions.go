package recipe

import (
	"cmp"
	"math"

	"github.com/layoutopt/layoutopt/internal/kernels/cpu/asm"
)

var (
	signBit   = bits(1 << 31)
	magnitude = bits(1<<31 - 1)
	infinity  = float32(math.Inf(1))
)

var binaries = map[string]func(r *Recipe, a, b Value){
	"add":   direct(asm.Add),
	"sub":   direct(asm.Sub),
	"mul":   direct(asm.Mul),
	"div":   direct(asm.Div),
	"min":   extreme(asm.Min),
	"max":   extreme(asm.Max),
	"prelu": (*Recipe).prelu,
	"mask":  func(r *Recipe, a, b Value) { r.ifNegative(x, b, b, a) },
	"pow":   (*Recipe).pow,

	"sub_int": direct(asm.SubInt),
}

var unaries = map[string]func(r *Recipe, alpha, beta float32){
	"clip":         func(r *Recipe, low, high float32) { r.clamp(x, low, high) },
	"leaky_relu":   func(r *Recipe, slope, _ float32) { r.prelu(x, number(slope)) },
	"hard_sigmoid": func(r *Recipe, alpha, beta float32) { r.hardSigmoid(x, alpha, beta) },
	"hard_swish":   func(r *Recipe, alpha, _ float32) { r.hardSwish(cmp.Or(alpha, 1.0/6)) },
	"silu":         func(r *Recipe, alpha, _ float32) { r.silu(cmp.Or(alpha, 1)) },
	"elu":          func(r *Recipe, alpha, _ float32) { r.elu(alpha) },

	"identity":  fixed(func(*Recipe) {}),
	"abs":       fixed(func(r *Recipe) { r.binary(asm.And, x, x, magnitude) }),
	"neg":       fixed(func(r *Recipe) { r.binary(asm.Xor, x, x, signBit) }),
	"sqrt":      fixed(func(r *Recipe) { r.unary(asm.Sqrt, x, x) }),
	"floor":     fixed(func(r *Recipe) { r.unary(asm.Floor, x, x) }),
	"ceil":      fixed(func(r *Recipe) { r.unary(asm.Ceil, x, x) }),
	"round":     fixed(func(r *Recipe) { r.unary(asm.Round, x, x) }),
	"exp":       fixed((*Recipe).exp),
	"log":       fixed((*Recipe).log),
	"sigmoid":   fixed((*Recipe).sigmoid),
	"tanh":      fixed((*Recipe).tanh),
	"erf":       fixed((*Recipe).erf),
	"gelu":      fixed((*Recipe).gelu),
	"gelu_tanh": fixed((*Recipe).geluTanh),
	"softplus":  fixed((*Recipe).softplus),
	"mish":      fixed((*Recipe).mish),

	"to_float": fixed(func(r *Recipe) { r.unary(asm.ToFloat, x, x) }),
}

func direct(op asm.Binary) func(r *Recipe, a, b Value) {
	return func(r *Recipe, a, b Value) { r.binary(op, x, a, b) }
}

// extreme tries both orders, since an instruction keeps only its second operand's NaN.
func extreme(op asm.Binary) func(r *Recipe, a, b Value) {
	return func(r *Recipe, a, b Value) {
		r.binary(op, t0, a, b)
		r.binary(op, x, b, a)
		r.binary(asm.Or, x, x, t0)
	}
}

func fixed(f func(r *Recipe)) func(*Recipe, float32, float32) {
	return func(r *Recipe, _, _ float32) { f(r) }
}

func (r *Recipe) prelu(a, slope Value) {
	r.binary(asm.Mul, t0, a, slope)
	r.ifNegative(x, a, t0, a)
}

func (r *Recipe) hardSigmoid(dst Value, alpha, beta float32) {
	r.polynomial(t0, x, beta, alpha)
	r.binary(asm.Max, t0, number(0), t0)
	r.binary(asm.Min, dst, number(1), t0)
}

func (r *Recipe) hardSwish(alpha float32) {
	r.hardSigmoid(t0, alpha, 0.5)
	r.binary(asm.Mul, x, x, t0)
}
