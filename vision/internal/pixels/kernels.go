// Package pixels resamples images into tensors. It reads pixels as they lie, and leaves the loops
// over a row to [Kernels], which are generated or portable.
//
// A resize is separable. For each row of the result:
//
//	sums = the weighted sum of some source rows, as planes of float32    Accumulate
//	row  = the weighted sum of some columns of sums, scaled and shifted  Convolve
//
// Rows are filtered first because that needs no shuffles, and leaves fewer rows to filter across.
package pixels

import (
	"unsafe"

	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Encoding says how bytes hold pixels.
type Encoding uint8

// The encodings.
const (
	Gray          Encoding = iota
	Packed3                // three channels side by side
	Packed4                // and a fourth that is ignored
	Premultiplied          // and an alpha that the others are divided by
	PackedYCbCr            // Y, Cb, Cr and a byte that is ignored
	YCbCr1                 // three planes, with chroma for every pixel
	YCbCr2                 // for every two pixels of a row
	YCbCr4                 // for every four
	NV12                   // as YCbCr2, with Cb and Cr side by side in one plane
	YUYV                   // as YCbCr2, with all three in one plane: Y, Cb, Y, Cr
	Encodings              // their count
)

// Bytes returns what a pixel takes in the first plane.
func (e Encoding) Bytes() int { return [...]int{1, 3, 4, 4, 4, 1, 1, 1, 1, 2}[e] }

// Channels returns how many planes of sums e decodes to.
func (e Encoding) Channels() int {
	if e == Gray {
		return 1
	}
	return 3
}

// Planar reports whether chroma has planes of its own, though those may be views into others.
func (e Encoding) Planar() bool { return e >= YCbCr1 }

// ChromaShift returns the base 2 logarithm of the pixels that share a chroma sample.
func (e Encoding) ChromaShift() int { return [Encodings]int{YCbCr2: 1, YCbCr4: 2, NV12: 1, YUYV: 1}[e] }

// ChromaStep returns the bytes from one sample of Cb, or of Cr, to the next.
func (e Encoding) ChromaStep() int { return 1 << [Encodings]int{NV12: 1, YUYV: 2}[e] }

// MaxRows is the most rows in a band.
const MaxRows = 4

// Band is consecutive source rows, and their weights in two consecutive rows of the result.
type Band struct {
	Encoding Encoding
	Matrix   Matrix
	Rows     int
	// Planes start at the first pixel of the first row. Phase is that pixel's place among those that share its chroma.
	Planes [3][]byte
	Phase  int
	// Offsets holds where each row starts in the first plane, and in the other two.
	Offsets [2][MaxRows]int32
	Weights [2][MaxRows]float32
	// Results is 1 or 2: how many of Sums the rows are added to.
	Results int
	Sums    [2][3][]float32
}

// Group is the number of results that [Filters] and the slices of Convolve and Blend are padded to.
const Group = 8

// Filters holds a filter of Taps weights for each column of the result. Taps is 4, a multiple of 8
// up to 32, or a greater power of two.
type Filters struct {
	Taps int
	// Starts holds the offset in bytes of each filter's first source.
	Starts  []int32
	Weights []float32
	// Gain and Offset apply to each result.
	Gain, Offset float32
}

// Kernels are the loops over one row.
type Kernels interface {
	// Accumulate adds the first width pixels of a band, decoded and weighted, to its sums.
	Accumulate(b *Band, width int)
	// Convolve sets dst to src filtered.
	Convolve(dst, src []float32, f *Filters)
	// Blend adds pixels of four bytes, decoded and each with a weight of its own, to sums.
	Blend(sums *[3][]float32, e Encoding, m Matrix, pixels []byte, weights []float32)
}

// Portable is the kernels in Go.
type Portable struct{}

// Accumulate implements [Kernels].
func (Portable) Accumulate(b *Band, width int) { AccumulateSpan(b, 0, width) }

// AccumulateSpan is Accumulate for the pixels from one up to another.
func AccumulateSpan(b *Band, from, to int) {
	size, shift, channels := b.Encoding.Bytes(), b.Encoding.ChromaShift(), b.Encoding.Channels()
	step, factors := b.Encoding.ChromaStep(), b.Matrix.Factors()
	for row := range b.Rows {
		first, chroma := b.Planes[0][b.Offsets[0][row]:], int(b.Offsets[1][row])
		for x := from; x < to; x++ {
			var p [3]float32
			if b.Encoding.Planar() {
				at := chroma + (x+b.Phase)>>shift*step
				p[0], p[1], p[2] = factors.RGB(first[x*size], b.Planes[1][at], b.Planes[2][at])
			} else {
				p[0], p[1], p[2] = decode(b.Encoding, factors, first[x*size:])
			}
			for i := range b.Results {
				for c := range channels {
					b.Sums[i][c][x] += b.Weights[i][row] * p[c]
				}
			}
		}
	}
}

// Convolve implements [Kernels].
func (Portable) Convolve(dst, src []float32, f *Filters) {
	for x := range dst {
		sum, window := float32(0), src[f.Starts[x]/4:][:f.Taps]
		for i, weight := range f.Weights[x*f.Taps:][:f.Taps] {
			sum += weight * window[i]
		}
		dst[x] = sum*f.Gain + f.Offset
	}
}

// Blend implements [Kernels].
func (Portable) Blend(sums *[3][]float32, e Encoding, m Matrix, pixels []byte, weights []float32) {
	for x, weight := range weights {
		r, g, b := decode(e, m.Factors(), pixels[4*x:])
		sums[0][x] += weight * r
		sums[1][x] += weight * g
		sums[2][x] += weight * b
	}
}

func decode(e Encoding, f *Factors, p []byte) (r, g, b float32) {
	switch e {
	case Gray:
		return float32(p[0]), 0, 0
	case PackedYCbCr:
		return f.RGB(p[0], p[1], p[2])
	case Premultiplied:
		factor := 255 / float32(max(p[3], 1))
		return float32(p[0]) * factor, float32(p[1]) * factor, float32(p[2]) * factor
	default:
		return float32(p[0]), float32(p[1]), float32(p[2])
	}
}

// clamp is faster than min and max, which must order zeros and pass NaN on.
func clamp(v, low, high float32) float32 {
	if v < low {
		return low
	}
	if v > high {
		return high
	}
	return v
}

// resized returns s with n elements, whose values are those that it last held, or zero.
func resized[T raw.Element](s []T, n int) []T {
	if cap(s) < n {
		return raw.Slice[T](raw.Aligned(n * int(unsafe.Sizeof(s[0]))))
	}
	return s[:n]
}
