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
// The conversions keep a compiler from fusing, which would round differently.
func Project(m *[9]float32, row, column int) (y, x float64) {
	dot := func(i int) float64 {
		return float64(float64(m[i])*float64(column)) + (float64(float64(m[i+1])*float64(row)) + float64(m[i+2]))
	}
	inverse := 1 / dot(6)
	return float64(dot(3) * inverse), float64(dot(0) * inverse)
}
