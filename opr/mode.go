package opr

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Mode names an elementwise function of x, or of x and y. Alpha and Beta are those of the PostOp.
type Mode string

// The functions of one operand.
const (
	Identity    Mode = "identity"
	ReLU        Mode = "relu"
	ReLU6       Mode = "relu6"
	Clip        Mode = "clip"         // min(max(x, Alpha), Beta)
	LeakyReLU   Mode = "leaky_relu"   // Alpha*x where x is negative
	HardSigmoid Mode = "hard_sigmoid" // Alpha*x + Beta, clipped to 0..1
	HardSwish   Mode = "hard_swish"   // x * hard_sigmoid(x) with Alpha, or 1/6 if that is 0, and 1/2
	Sigmoid     Mode = "sigmoid"
	SiLU        Mode = "silu" // x * sigmoid(Alpha*x), where an Alpha of 0 stands for 1
	Tanh        Mode = "tanh"
	GELU        Mode = "gelu"
	GELUTanh    Mode = "gelu_tanh"
	ELU         Mode = "elu" // Alpha*(exp(x) - 1) where x is negative
	Softplus    Mode = "softplus"
	Mish        Mode = "mish"
	Exp         Mode = "exp"
	Log         Mode = "log"
	Sqrt        Mode = "sqrt"
	Erf         Mode = "erf"
	Abs         Mode = "abs"
	Neg         Mode = "neg"
	Floor       Mode = "floor"
	Ceil        Mode = "ceil"
	Round       Mode = "round" // half to even
)

// The functions of two operands.
const (
	Add   Mode = "add"
	Sub   Mode = "sub"
	Mul   Mode = "mul"
	Div   Mode = "div"
	Min   Mode = "min"
	Max   Mode = "max"
	Pow   Mode = "pow"
	PReLU Mode = "prelu" // y*x where x is negative
	Mask  Mode = "mask"  // y where y has a minus sign, whatever x is
)

// A function has one of its two forms. Work counts arithmetic operations for an element.
type function struct {
	unary  func(x float64, p PostOp) float64
	binary func(x, y float64) float64
	work   float64
}

func plain(f func(float64) float64, work float64) function {
	return function{unary: func(x float64, _ PostOp) float64 { return f(x) }, work: work}
}

var functions = map[Mode]function{
	Identity:    plain(func(x float64) float64 { return x }, 0),
	ReLU:        {unary: clamp, work: 1},
	ReLU6:       {unary: clamp, work: 2},
	Clip:        {unary: clamp, work: 2},
	LeakyReLU:   {unary: func(x float64, p PostOp) float64 { return prelu(x, float64(p.Alpha)) }, work: 2},
	HardSigmoid: {unary: func(x float64, p PostOp) float64 { return hardSigmoid(x, p.Alpha, p.Beta) }, work: 4},
	HardSwish:   {unary: func(x float64, p PostOp) float64 { return x * hardSigmoid(x, cmp.Or(p.Alpha, 1.0/6), 0.5) }, work: 5},
	Sigmoid:     plain(sigmoid, 20),
	SiLU:        {unary: func(x float64, p PostOp) float64 { return x * sigmoid(float64(cmp.Or(p.Alpha, 1))*x) }, work: 20},
	Tanh:        plain(math.Tanh, 24),
	GELU:        plain(func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }, 30),
	GELUTanh:    plain(func(x float64) float64 { return x * sigmoid(math.Sqrt(8/math.Pi)*(x+0.044715*x*x*x)) }, 26),
	ELU:         {unary: elu, work: 20},
	Softplus:    plain(softplus, 40),
	Mish:        plain(func(x float64) float64 { return x * math.Tanh(softplus(x)) }, 26),
	Exp:         plain(math.Exp, 18),
	Log:         plain(math.Log, 22),
	Sqrt:        plain(math.Sqrt, 4),
	Erf:         plain(math.Erf, 26),
	Abs:         plain(math.Abs, 1),
	Neg:         plain(func(x float64) float64 { return -x }, 1),
	Floor:       plain(math.Floor, 1),
	Ceil:        plain(math.Ceil, 1),
	Round:       plain(math.RoundToEven, 1),

	Add:   {binary: func(x, y float64) float64 { return x + y }, work: 1},
	Sub:   {binary: func(x, y float64) float64 { return x - y }, work: 1},
	Mul:   {binary: func(x, y float64) float64 { return x * y }, work: 1},
	Div:   {binary: func(x, y float64) float64 { return x / y }, work: 4},
	Min:   {binary: func(x, y float64) float64 { return min(x, y) }, work: 1},
	Max:   {binary: func(x, y float64) float64 { return max(x, y) }, work: 1},
	Pow:   {binary: math.Pow, work: 40},
	PReLU: {binary: prelu, work: 2},
	Mask:  {binary: mask, work: 1},
}

// Modes returns every mode, in alphabetical order.
func Modes() []Mode { return slices.Sorted(maps.Keys(functions)) }

// IsBinary reports whether m takes two operands.
func (m Mode) IsBinary() bool { return functions[m].binary != nil }

func clamp(x float64, p PostOp) float64 {
	low, high, _ := p.Bounds()
	return min(max(x, float64(low)), float64(high))
}

func prelu(x, slope float64) float64 {
	if x < 0 {
		return x * slope
	}
	return x
}

func mask(x, y float64) float64 {
	if math.Signbit(y) {
		return y
	}
	return x
}

// hardSigmoid rounds as a quantized kernel does: after the product, and after the sum.
func hardSigmoid(x float64, alpha, beta float32) float64 {
	return float64(min(max(float32(alpha*float32(x))+beta, 0), 1))
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func elu(x float64, p PostOp) float64 {
	if x < 0 {
		return float64(p.Alpha) * math.Expm1(x)
	}
	return x
}
