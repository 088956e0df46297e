package opr

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/layoutopt/layoutopt/graph"
)

// TrigFunction names a function of Trig.
type TrigFunction string

// The trigonometric and hyperbolic functions, and their inverses. Angles are in radians. The hyperbolic tangent is [Tanh].
const (
	Sin   TrigFunction = "sin"
	Cos   TrigFunction = "cos"
	Tan   TrigFunction = "tan"
	Asin  TrigFunction = "asin"
	Acos  TrigFunction = "acos"
	Atan  TrigFunction = "atan"
	Sinh  TrigFunction = "sinh"
	Cosh  TrigFunction = "cosh"
	Asinh TrigFunction = "asinh"
	Acosh TrigFunction = "acosh"
	Atanh TrigFunction = "atanh"
)

var trigFunctions = map[TrigFunction]func(float64) float64{
	Sin: math.Sin, Cos: math.Cos, Tan: math.Tan, Asin: math.Asin, Acos: math.Acos, Atan: math.Atan,
	Sinh: math.Sinh, Cosh: math.Cosh, Asinh: math.Asinh, Acosh: math.Acosh, Atanh: math.Atanh,
}

// Scalar returns the function of one number, or nil if there is none of that name.
func (f TrigFunction) Scalar() func(float64) float64 { return trigFunctions[f] }

// Trig applies a trigonometric or hyperbolic function to float32 or float64. These are not modes of [Elemwise], because
// reducing a large angle takes more precision than a post-op has.
type Trig struct {
	Mode TrigFunction
}

func init() { list(Trig{}) }

// Kind implements graph.Op.
func (Trig) Kind() string { return "Trig" }

// Infer implements graph.Op.
func (t Trig) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 1), wantOneOf("mode", t.Mode, slices.Sorted(maps.Keys(trigFunctions))...)); err != nil {
		return nil, err
	}
	if err := wantFullFloat(in[0]); err != nil {
		return nil, err
	}
	return one(in[0].Encoding, in[0].Shape)
}

// Work implements graph.WorkCounter.
func (Trig) Work(in, _ []graph.Type) float64 { return 24 * float64(in[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (t Trig) Eval(in, out []*graph.Tensor) error {
	values := in[0].Float64s()
	for i, v := range values {
		values[i] = trigFunctions[t.Mode](v)
	}
	out[0].SetFloat64s(values)
	return nil
}

// Permuted implements Permutable.
func (t Trig) Permuted([]int) graph.Op { return t }
