package portable

import (
	"errors"
	"math"

	"github.com/layoutopt/layoutopt/internal/base/raw"
	"github.com/layoutopt/layoutopt/internal/kernels/task"
)

// Arithmetic prepares a task.Arithmetic.
func Arithmetic(t task.Task) Kernel {
	function, d := t.Op.(task.Arithmetic).Func, t.Out.DType
	switch {
	case d.IsFloat():
		return byElements(remainders(function == "mod"))
	case t.In[1].DType.IsFloat():
		return byElements(func(n int, out strided, in [3]strided) error {
			powers, step := elementsOf[float32](in[1])
			for i := range n {
				raw.Set(d, out.data, i*out.step, math.Pow(raw.Get(d, in[0].data, i*in[0].step), float64(powers[i*step])))
			}
			return nil
		})
	}
	return byElements(byType(d, arithmetic[int8], arithmetic[uint8], arithmetic[int32], arithmetic[int64])(function))
}

func remainders(floored bool) loop {
	return func(n int, out strided, in [3]strided) error {
		dst, step := elementsOf[float32](out)
		x, xStep := elementsOf[float32](in[0])
		y, yStep := elementsOf[float32](in[1])
		for i := range n {
			divisor := y[i*yStep]
			rest := float32(math.Mod(float64(x[i*xStep]), float64(divisor)))
			if floored && rest != 0 && rest < 0 != (divisor < 0) {
				rest += divisor
			}
			dst[i*step] = rest
		}
		return nil
	}
}

var errDivisionByZero = errors.New("an integer is divided by zero")

func arithmetic[T integer](function string) loop {
	return func(n int, out strided, in [3]strided) error {
		dst, step := elementsOf[T](out)
		x, xStep := elementsOf[T](in[0])
		y, yStep := elementsOf[T](in[1])
		each := func(f func(x, y T) T) { // inlined, and f with it
			for i := range n {
				dst[i*step] = f(x[i*xStep], y[i*yStep])
			}
		}
		for i := 0; i < n && (function == "div" || function == "mod" || function == "fmod" || function == "pow"); i++ {
			if divisor := y[i*yStep]; function != "pow" && divisor == 0 || function == "pow" && divisor < 0 && x[i*xStep] == 0 {
				return errDivisionByZero
			}
		}
		switch function {
		case "add":
			each(func(x, y T) T { return x + y })
		case "sub":
			each(func(x, y T) T { return x - y })
		case "mul":
			each(func(x, y T) T { return x * y })
		case "min":
			each(func(x, y T) T { return min(x, y) })
		case "max":
			each(func(x, y T) T { return max(x, y) })
		case "div":
			each(func(x, y T) T { return x / y })
		case "fmod":
			each(func(x, y T) T { return x % y })
		case "mod":
			each(flooredRemainder)
		case "pow":
			each(power)
		default:
			panic("no portable kernel computes " + function)
		}
		return nil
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

// Trig prepares a task.Trig.
func Trig(t task.Task) Kernel {
	f := map[string]func(float64) float64{"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "atan": math.Atan}[t.Op.(task.Trig).Func]
	return byElements(func(n int, out strided, in [3]strided) error {
		dst, step := elementsOf[float32](out)
		x, xStep := elementsOf[float32](in[0])
		for i := range n {
			dst[i*step] = float32(f(float64(x[i*xStep])))
		}
		return nil
	})
}
