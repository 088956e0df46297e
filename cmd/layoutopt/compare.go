package main

import (
	"bytes"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// rounding is how finely numbers are stored. Later ones are coarser.
type rounding int

const (
	single rounding = iota
	half
	bfloat
	quantized
)

// roundings returns, for each value, the coarsest rounding on the way to it. Its own does not count.
func roundings(g *graph.Graph) map[*graph.Value]rounding {
	inherited := map[*graph.Value]rounding{}
	for _, n := range g.AllNodes() {
		coarsest := single
		for _, v := range n.Inputs {
			coarsest = max(coarsest, inherited[v])
			if isComputed(v) {
				coarsest = max(coarsest, roundingOf(v.Encoding))
			}
		}
		for _, v := range n.Outputs {
			inherited[v] = coarsest
		}
	}
	return inherited
}

// isComputed is false for inputs and constants, whose rounding is the same in any run.
func isComputed(v *graph.Value) bool {
	return v.Producer != nil && len(v.Producer.Inputs) > 0
}

func roundingOf(e graph.Encoding) rounding {
	switch {
	case e.IsQuantized():
		return quantized
	case e.DType == formats.BFloat16:
		return bfloat
	case e.DType == formats.Float16:
		return half
	}
	return single
}

// difference is an error by some measure, and the most that rounding explains.
type difference struct {
	measure      string
	error, limit float64
}

func (d difference) tolerable() bool { return d.error <= d.limit }

func (d difference) String() string {
	return fmt.Sprintf("%s %.3g, limit %.3g", d.measure, d.error, d.limit)
}

// compare judges each element where only its own rounding can show. After a coarse rounding, a value
// that fell on the other side of a tie moves all that follows from it, so the tensor is judged as a whole.
func compare(got, want *graph.Tensor, inherited rounding) difference {
	if !got.Shape.Equal(want.Shape) {
		return difference{fmt.Sprintf("shape %v for %v, error", got.Shape, want.Shape), math.Inf(1), 0}
	}
	var largestError, largest, squaredErrors, squares float64
	expected := numbers(want)
	for i, a := range numbers(got) {
		b := expected[i]
		if !math.IsNaN(b) && !math.IsInf(b, 0) {
			largest, squares = max(largest, math.Abs(b)), squares+b*b
		}
		if a != b && (!math.IsNaN(a) || !math.IsNaN(b)) {
			largestError, squaredErrors = max(largestError, math.Abs(a-b)), squaredErrors+(a-b)*(a-b)
		}
	}
	rootMean := func(sum float64) float64 { return math.Sqrt(sum / float64(max(len(expected), 1))) }
	step := float64(got.Scale)
	switch {
	case inherited == quantized:
		return difference{"RMS error", rootMean(squaredErrors), 0.1*rootMean(squares) + max(step, 1e-3)}
	case inherited == bfloat || got.DType == formats.BFloat16: // whose kernels also round their weights
		return difference{"RMS error", rootMean(squaredErrors), 0.05*rootMean(squares) + max(step, 1e-3)}
	case inherited == half:
		return difference{"RMS error", rootMean(squaredErrors), 0.02*rootMean(squares) + max(step, 1e-3)}
	case got.IsQuantized():
		return difference{"largest error", largestError, 1.01 * step}
	case got.DType == formats.Float16:
		return difference{"largest error", largestError, 1e-2*largest + 1e-4}
	case got.DType.IsFloat():
		return difference{"largest error", largestError, 1e-3*largest + 1e-6}
	case largestError == 0 && !bytes.Equal(got.To(formats.NCHW).Data, want.To(formats.NCHW).Data):
		return difference{"an error beyond 2^53, of at least", 1, 0}
	}
	return difference{"largest error", largestError, 0}
}

// numbers returns what t's elements stand for, in row-major order.
func numbers(t *graph.Tensor) []float64 {
	values := t.Float64s()
	if t.IsQuantized() {
		for i, q := range values {
			values[i] = (q - float64(t.ZeroPoint)) * float64(t.Scale)
		}
	}
	return values
}
