package opr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// Operation names a function of Arithmetic.
type Operation string

// The operations.
const (
	OpAdd  Operation = "add"
	OpSub  Operation = "sub"
	OpMul  Operation = "mul"
	OpDiv  Operation = "div" // rounds integers toward zero
	OpMin  Operation = "min"
	OpMax  Operation = "max"
	OpPow  Operation = "pow"  // a negative power of an integer rounds toward zero
	OpMod  Operation = "mod"  // has the sign of the divisor
	OpFmod Operation = "fmod" // has the sign of the dividend
)

// Arithmetic applies a function to its two inputs, broadcast together, in their own type. Integers wrap
// around, and dividing them by zero is an error. Float32 takes only the two remainders, and leaves the rest
// to [Elemwise]. An integer may be raised to a float power, in float64, and that result is truncated and saturated.
type Arithmetic struct {
	Mode Operation
}

func init() { list(Arithmetic{}) }

// Kind implements graph.Op.
func (Arithmetic) Kind() string { return "Arithmetic" }

// Infer implements graph.Op.
func (a Arithmetic) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 2), wantOneOf("mode", a.Mode, OpAdd, OpSub, OpMul, OpDiv, OpMin, OpMax, OpPow, OpMod, OpFmod)); err != nil {
		return nil, err
	}
	x, y := in[0], in[1]
	switch {
	case x.Encoding != y.Encoding && (a.Mode != OpPow || x.DType.IsFloat() || y.DType != formats.Float32 && y.DType != formats.Float64):
		return nil, fmt.Errorf("its inputs mix %v and %v", x.Encoding, y.Encoding)
	case x.DType == formats.Float64, x.DType == formats.Float32 && (a.Mode == OpMod || a.Mode == OpFmod):
	case !isInteger(x) || x.DType == formats.Bool:
		return nil, fmt.Errorf("%s does not take %v", a.Mode, x.Encoding)
	}
	shape, err := broadcast(x.Shape, y.Shape)
	if err != nil {
		return nil, err
	}
	return one(x.Encoding, shape)
}

// Work implements graph.WorkCounter.
func (Arithmetic) Work(_, out []graph.Type) float64 { return float64(out[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (a Arithmetic) Eval(in, out []*graph.Tensor) error {
	return byClass(in[1].DType, floatArithmetic, integerArithmetic[int64], integerArithmetic[uint64])(a.Mode, in[0], in[1], out[0])
}

func floatArithmetic(mode Operation, left, right, out *graph.Tensor) error {
	x := stretched(left.Float64s(), left.Shape, out.Shape)
	for i, y := range stretched(right.Float64s(), right.Shape, out.Shape) {
		x[i] = onFloats(mode, x[i], y)
	}
	out.SetFloat64s(x)
	return nil
}

func integerArithmetic[T whole](mode Operation, left, right, out *graph.Tensor) (err error) {
	x := stretched(exact[T](left), left.Shape, out.Shape)
	for i, y := range stretched(exact[T](right), right.Shape, out.Shape) {
		if x[i], err = onIntegers(mode, x[i], y); err != nil {
			return err
		}
	}
	setExact(out, x)
	return nil
}

func onFloats(mode Operation, x, y float64) float64 {
	if mode != OpMod && mode != OpFmod {
		return functions[Mode(mode)].binary(x, y)
	}
	r := math.Mod(x, y)
	if mode == OpMod && r != 0 && r < 0 != (y < 0) {
		return r + y
	}
	return r
}

var errDivisionByZero = errors.New("an integer is divided by zero")

func onIntegers[T whole](mode Operation, x, y T) (T, error) {
	switch mode {
	case OpAdd:
		return x + y, nil
	case OpSub:
		return x - y, nil
	case OpMul:
		return x * y, nil
	case OpMin:
		return min(x, y), nil
	case OpMax:
		return max(x, y), nil
	case OpPow:
		return integerPower(x, y)
	}
	switch {
	case y == 0:
		return 0, errDivisionByZero
	case mode == OpDiv:
		return x / y, nil
	case mode == OpMod && x%y != 0 && x < 0 != (y < 0):
		return x%y + y, nil
	}
	return x % y, nil
}

func integerPower[T whole](x, y T) (T, error) {
	switch {
	case y < 0 && x == 0:
		return 0, errDivisionByZero
	case y < 0 && x != 1 && x+1 != 0:
		return 0, nil
	case y < 0:
		y &= 1
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), 64)
	return T(new(big.Int).Exp(new(big.Int).SetUint64(uint64(x)), new(big.Int).SetUint64(uint64(y)), modulus).Uint64()), nil
}

// Permuted implements Permutable.
func (a Arithmetic) Permuted([]int) graph.Op { return a }
