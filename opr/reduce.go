package opr

import (
	"cmp"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Reduction says what Reduce makes of the elements along its axes.
type Reduction string

// The reductions. The last two give int64 indices along one axis. A NaN beats every number in both.
const (
	ReduceSum  Reduction = "sum"
	ReduceMean Reduction = "mean"
	ReduceProd Reduction = "prod"
	ReduceMax  Reduction = "max"
	ReduceMin  Reduction = "min"
	ArgMax     Reduction = "argmax"
	ArgMin     Reduction = "argmin"
)

// Reduce collapses axes to an extent of 1. Quantized elements are summed as in average pooling.
// On integers it is exact, but that a mean is truncated, and that sums and products wrap around, or for bytes saturate.
type Reduce struct {
	Mode Reduction
	Axes []int
	// Last gives the last index of a tie rather than the first.
	Last bool
}

func init() { list(Reduce{}) }

// Kind implements graph.Op.
func (Reduce) Kind() string { return "Reduce" }

// Infer implements graph.Op.
func (r Reduce) Infer(in []graph.Type) ([]graph.Type, error) {
	if err := cmp.Or(wantInputs(in, 1), wantOneOf("mode", r.Mode, ReduceSum, ReduceMean, ReduceProd, ReduceMax, ReduceMin, ArgMax, ArgMin)); err != nil {
		return nil, err
	}
	if err := wantAxes(in[0].Shape, r.Axes...); err != nil {
		return nil, err
	}
	shape := collapsed(in[0].Shape, r.Axes)
	switch {
	case r.Mode != ArgMax && r.Mode != ArgMin:
		return one(in[0].Encoding, shape)
	case len(r.Axes) != 1 || in[0].Shape[r.Axes[0]] == 0:
		return nil, fmt.Errorf("%s takes one axis that is not empty", r.Mode)
	}
	return one(graph.Encoding{DType: formats.Int64}, shape)
}

// Work implements graph.WorkCounter.
func (Reduce) Work(in, _ []graph.Type) float64 { return float64(in[0].Shape.Size()) }

// Eval implements graph.Evaluator.
func (r Reduce) Eval(in, out []*graph.Tensor) error {
	if isInteger(in[0].Type) && (in[0].DType.Size() > 1 || r.Mode == ReduceMax || r.Mode == ReduceMin) {
		byClass(in[0].DType, nil, reduceIntegers[int64], reduceIntegers[uint64])(r, in[0], out[0])
		return nil
	}
	x, values := reals(in[0]), raw.Make[float64](out[0].Shape.Size())
	sums := in[0].IsQuantized() && (r.Mode == ReduceSum || r.Mode == ReduceMean)
	if sums {
		x = centered(in[0])
	}
	for i, fibre := range fibres(in[0].Shape, r.Axes) {
		if !sums {
			values[i] = r.reduce(x, fibre)
			continue
		}
		factor := float64(in[0].Scale)
		if r.Mode == ReduceMean {
			factor /= float64(len(fibre))
		}
		values[i] = float64(float32(Reduce{Mode: ReduceSum}.reduce(x, fibre)) * float32(factor))
	}
	setReals(out[0], values)
	return nil
}

func (r Reduce) reduce(x []float64, fibre []int) float64 {
	sum, product, least, greatest, best := 0.0, 1.0, math.Inf(1), math.Inf(-1), 0
	for i, position := range fibre {
		v, rival := x[position], x[fibre[best]]
		sum, product, least, greatest = sum+v, product*v, min(least, v), max(greatest, v)
		wins := r.Mode == ArgMax && v > rival || r.Mode == ArgMin && v < rival || r.Last && v == rival
		if wins || math.IsNaN(v) && (r.Last || !math.IsNaN(rival)) {
			best = i
		}
	}
	switch r.Mode {
	case ReduceSum:
		return sum
	case ReduceMean:
		return sum / float64(len(fibre))
	case ReduceProd:
		return product
	case ReduceMax:
		return greatest
	case ReduceMin:
		return least
	default:
		return float64(best)
	}
}

func reduceIntegers[T whole](r Reduce, in, out *graph.Tensor) {
	x, values := exact[T](in), raw.Make[T](out.Shape.Size())
	low, high := raw.Bounds(in.DType)
	for at, fibre := range fibres(in.Shape, r.Axes) {
		sum, product, least, greatest, best := T(0), T(1), T(high), T(low), 0
		for i, position := range fibre {
			v, rival := x[position], x[fibre[best]]
			sum, product, least, greatest = sum+v, product*v, min(least, v), max(greatest, v)
			if r.Mode == ArgMax && v > rival || r.Mode == ArgMin && v < rival || r.Last && v == rival {
				best = i
			}
		}
		values[at] = map[Reduction]T{
			ReduceSum: sum, ReduceMean: sum / T(max(len(fibre), 1)), ReduceProd: product,
			ReduceMax: greatest, ReduceMin: least, ArgMax: T(best), ArgMin: T(best),
		}[r.Mode]
	}
	setExact(out, values)
}

// Permuted implements Permutable.
func (r Reduce) Permuted(perm []int) graph.Op {
	r.Axes = permutedAxes(r.Axes, perm)
	return r
}
