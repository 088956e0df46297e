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
	OpDiv  Operation = "div" // rounds toward zero
	OpMin  Operation = "min"
	OpMax  Operation = "max"
	OpPow  Operation = "pow"  // a negative power rounds toward zero
	OpMod  Operation = "mod"  // has the sign of the divisor
	OpFmod Operation = "fmod" // has the sign of the dividend
)

// Arithmetic applies an exact function to its two inputs, broadcast together. Integers wrap around,
// and dividing them by zero is an error. Floats take only the two remainders. An integer may be
// raised to a float32 power, in float64, and that result is truncated and saturated.
type Arithmetic struct {
	Mode Operation
}

// Kind implements graph.Op.
func (Arithmetic) Kind() string { return "Arithmetic" }

// Infer implements graph.Op.
func (a Arithmetic) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 2), wantOneOf("mode", a.Mode, OpAdd, OpSub, OpMul, OpDiv, OpMin, OpMax, OpPow, OpMod, OpFmod)); err != nil {
		return nil, err
	}
	x, y := in[0], in[1]
	switch {
	case x.Encoding != y.Encoding && (a.Mode != OpPow || y.DType != formats.Float32):
		return nil, fmt.Errorf("its inputs mix %v and %v", x.Encoding, y.Encoding)
	case x.DType == formats.Float32 && (a.Mode == OpMod || a.Mode == OpFmod):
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
func (a Arithmetic) Eval(in, out []*graph.Tensor) (err error) {
	shape := out[0].Shape
	if in[1].DType.IsFloat() {
		x := stretched(in[0].Float64s(), in[0].Shape, shape)
		for i, y := range stretched(in[1].Float64s(), in[1].Shape, shape) {
			x[i] = a.onFloats(x[i], y)
		}
		out[0].SetFloat64s(x)
		return nil
	}
	x := stretched(integers(in[0]), in[0].Shape, shape)
	for i, y := range stretched(integers(in[1]), in[1].Shape, shape) {
		if x[i], err = a.onIntegers(x[i], y); err != nil {
			return err
		}
	}
	setIntegers(out[0], x)
	return nil
}

func (a Arithmetic) onFloats(x, y float64) float64 {
	if a.Mode == OpPow {
		return math.Pow(x, y)
	}
	r := math.Mod(x, y)
	if a.Mode == OpMod && r != 0 && r < 0 != (y < 0) {
		return r + y
	}
	return r
}

var errDivisionByZero = errors.New("an integer is divided by zero")

func (a Arithmetic) onIntegers(x, y int64) (int64, error) {
	switch a.Mode {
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
	case a.Mode == OpDiv:
		return x / y, nil
	case a.Mode == OpMod && x%y != 0 && x < 0 != (y < 0):
		return x%y + y, nil
	}
	return x % y, nil
}

func integerPower(x, y int64) (int64, error) {
	switch {
	case y < 0 && x == 0:
		return 0, errDivisionByZero
	case y < 0 && x != 1 && x != -1:
		return 0, nil
	case y < 0:
		y &= 1
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), 64)
	return int64(new(big.Int).Exp(new(big.Int).SetUint64(uint64(x)), big.NewInt(y), modulus).Uint64()), nil
}

// Permuted implements Permutable.
func (a Arithmetic) Permuted([]int) graph.Op { return a }
