// Package sample finds the pixels that a bilinear sample reads. The reference evaluator and
// the kernels share it, so that they agree on which side of an edge a point falls.
package sample

import "math"

// Border says what lies beyond the edges of an image abcd.
type Border string

// The borders.
const (
	Replicate  Border = "replicate"  // aa|abcd|dd
	Reflect    Border = "reflect"    // ba|abcd|dc
	Reflect101 Border = "reflect101" // cb|abcd|cb
	Wrap       Border = "wrap"       // cd|abcd|ab
	Constant   Border = "constant"
)

// Index returns the index in 0..n-1 that stands for i, or -1 for the constant.
func (b Border) Index(i, n int) int {
	if i >= 0 && i < n {
		return i
	}
	switch b {
	case Replicate:
		return min(max(i, 0), n-1)
	case Reflect:
		i = modulo(i, 2*n)
		return min(i, 2*n-1-i)
	case Reflect101:
		i = modulo(i, max(2*n-2, 1))
		return min(i, 2*n-2-i)
	case Wrap:
		return modulo(i, n)
	default:
		return -1
	}
}

func modulo(i, n int) int { return (i%n + n) % n }

// Span is where a coordinate falls along one axis: Fraction of the way from Low to High.
type Span struct {
	Low, High int
	Fraction  float32
}

// At returns the span around a coordinate on an axis of n pixels. One that is absurdly far
// away, or not a number, is taken as a whole number far outside.
func (b Border) At(coordinate float64, n int) Span {
	const far = 1 << 29
	if !(coordinate > -far) {
		coordinate = -far
	}
	coordinate = min(coordinate, far)
	low := math.Floor(coordinate)
	return Span{b.Index(int(low), n), b.Index(int(low)+1, n), float32(coordinate - low)}
}

// Weights returns the weights of the four pixels around a point, in row-major order.
func Weights(y, x Span) [4]float32 {
	top, left := 1-y.Fraction, 1-x.Fraction
	return [4]float32{top * left, top * x.Fraction, y.Fraction * left, y.Fraction * x.Fraction}
}

// Project returns the input coordinates that a 3x3 matrix gives to an output pixel.
func Project(m *[9]float32, row, column int) (y, x float64) {
	return new(ProjectRow(m, row)).At(column)
}

// A ProjectedRow is a matrix's terms along one output row: those of x, y and the divisor.
// The conversions keep a compiler from fusing, which would round differently.
type ProjectedRow struct{ steps, starts [3]float64 }

// ProjectRow takes the terms that all of a row's pixels share.
func ProjectRow(m *[9]float32, row int) (p ProjectedRow) {
	for i := range p.steps {
		p.steps[i], p.starts[i] = float64(m[3*i]), float64(float64(m[3*i+1])*float64(row))+float64(m[3*i+2])
	}
	return p
}

// At returns the input coordinates of a column.
func (p *ProjectedRow) At(column int) (y, x float64) {
	c := float64(column)
	inverse := 1 / (float64(p.steps[2]*c) + p.starts[2])
	return float64((float64(p.steps[1]*c) + p.starts[1]) * inverse), float64((float64(p.steps[0]*c) + p.starts[0]) * inverse)
}
