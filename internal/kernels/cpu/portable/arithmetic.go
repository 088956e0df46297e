package portable

import (
	"errors"
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Arithmetic prepares a task.Arithmetic.
func Arithmetic(t task.Task) Kernel {
	op, d := t.Op.(task.Arithmetic), t.Out.DType
	if op.Unary != nil {
		return byElements(applying(op.Unary))
	}
	exponent := t.In[1].DType
	if exponent == d {
		return byElements(typed[d].arithmetic(op.Func))
	}
	return byElements(func(n int, out strided, in [3]strided, _ []byte) error {
		for i := range n {
			raw.Set(d, out.data, i*out.step, math.Pow(raw.Get(d, in[0].data, i*in[0].step), raw.Get(exponent, in[1].data, i*in[1].step)))
		}
		return nil
	})
}

// arithmetic has the functions that are alike for all numbers, and leaves any other to the one given.
func arithmetic[T numeric](function string, other func(x, y T) T) loop {
	return func(n int, out strided, in [3]strided, _ []byte) error {
		dst, step := elementsOf[T](out)
		x, xStep := elementsOf[T](in[0])
		y, yStep := elementsOf[T](in[1])
		switch function { // in generic code, a function that did the looping would not be inlined
		case "add":
			for i := range n {
				dst[i*step] = x[i*xStep] + y[i*yStep]
			}
		case "sub":
			for i := range n {
				dst[i*step] = x[i*xStep] - y[i*yStep]
			}
		case "mul":
			for i := range n {
				dst[i*step] = x[i*xStep] * y[i*yStep]
			}
		case "div":
			for i := range n {
				dst[i*step] = x[i*xStep] / y[i*yStep]
			}
		case "min":
			for i := range n {
				dst[i*step] = min(x[i*xStep], y[i*yStep])
			}
		case "max":
			for i := range n {
				dst[i*step] = max(x[i*xStep], y[i*yStep])
			}
		default:
			for i := range n {
				dst[i*step] = other(x[i*xStep], y[i*yStep])
			}
		}
		return nil
	}
}

func floatArithmetic[T float](function string) loop {
	return arithmetic(function, func(x, y T) T {
		if function == "pow" {
			return T(math.Pow(float64(x), float64(y)))
		}
		rest := T(math.Mod(float64(x), float64(y)))
		if function == "mod" && rest != 0 && rest < 0 != (y < 0) {
			rest += y
		}
		return rest
	})
}

var errDivisionByZero = errors.New("an integer is divided by zero")

func integerArithmetic[T integer](function string) loop {
	other := map[string]func(x, y T) T{"fmod": func(x, y T) T { return x % y }, "mod": flooredRemainder[T], "pow": power[T]}[function]
	unchecked, raises := arithmetic(function, other), function == "pow"
	if other == nil && function != "div" {
		return unchecked
	}
	return func(n int, out strided, in [3]strided, scratch []byte) error {
		x, xStep := elementsOf[T](in[0])
		y, yStep := elementsOf[T](in[1])
		for i := range n {
			if !raises && y[i*yStep] == 0 || raises && y[i*yStep] < 0 && x[i*xStep] == 0 {
				return errDivisionByZero
			}
		}
		return unchecked(n, out, in, scratch)
	}
}

func flooredRemainder[T integer](x, y T) T {
	rest := x % y
	if rest != 0 && rest < 0 != (y < 0) {
		return rest + y
	}
	return rest
}

// power squares and multiplies. Only 1 and -1 have a negative power that does not round to zero.
func power[T integer](x, y T) T {
	if y < 0 && x != 1 && x+1 != 0 {
		return 0
	} else if y < 0 {
		y &= 1
	}
	result := T(1)
	for ; y > 0; x, y = x*x, y>>1 {
		if y&1 != 0 {
			result *= x
		}
	}
	return result
}

func applying(f func(float64) float64) loop {
	return func(n int, out strided, in [3]strided, _ []byte) error {
		dst, step := elementsOf[float64](out)
		x, xStep := elementsOf[float64](in[0])
		for i := range n {
			dst[i*step] = f(x[i*xStep])
		}
		return nil
	}
}
