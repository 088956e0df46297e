package onnx

// A Fourier transform is made of matrix products, which run in generated code on every target.
// A short one is a single product. A long one is split as J. W. Cooley and J. W. Tukey did, with a
// product for each factor of its length. A length with no small factor becomes a convolution of a
// length that has them, as L. I. Bluestein showed.
//
// Signals here are rows x parts x samples, the parts being the real one and perhaps the imaginary one.

import (
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/extent"
	"github.com/layoutopt/layoutopt/opr"
)

const (
	// A transform is one product if its matrix has at most shortFourier elements, as a real one of 256
	// samples has. Without a small factor the other ways cost more, and it may have primeFourier.
	shortFourier = 256 * 258
	primeFourier = 1024 * 1026
	maxRadix     = 64
)

// fourier is a discrete Fourier transform, unscaled. A signal shorter than its length ends in zeros.
type fourier struct {
	length int
	// bins is how many of the first frequencies are wanted, and parts 1 if only their real parts are.
	bins, parts int
	inverse     bool
}

// root returns that power of the nth root of unity which f turns by.
func (f fourier) root(power int64, n int) complex128 {
	turns := float64(power%int64(n)) / float64(n)
	if !f.inverse {
		turns = -turns
	}
	// Whole quarter turns are exact, so that the imaginary parts that must be zero are.
	quarters := math.Round(4 * turns)
	return [4]complex128{1, 1i, -1, -1i}[int(quarters)&3] * cmplx.Rect(1, 2*math.Pi*(turns-quarters/4))
}

func (b *builder) transform(f fourier, x *value) *value {
	rows, parts, samples := x.Shape[0], x.Shape[1], x.Shape[2]
	radix := min(maxRadix, int(math.Sqrt(float64(f.length))))
	for f.length%radix != 0 {
		radix--
	}
	elements := float64(parts*f.parts) * float64(samples) * float64(f.bins)
	switch {
	case radix > 1 && elements > shortFourier:
		return b.cooleyTukey(f, x, radix)
	case elements > primeFourier:
		return b.bluestein(f, x)
	}
	y := b.apply(opr.MatMul{}, b.reshape(x, rows, parts*samples), b.fourierMatrix(f, x.DType, parts, samples))
	return b.reshape(y, rows, f.parts, f.bins)
}

// fourierMatrix returns the real matrix that takes a row of parts x samples to one of f's parts x bins.
func (b *builder) fourierMatrix(f fourier, d formats.DType, parts, samples int) *value {
	roots := map[int64]complex128{}
	columns := f.parts * f.bins
	return b.table(d, formats.Shape{parts * samples, columns}, func(i int) float64 {
		row, column := i/columns, i%columns
		power := int64(row%samples) * int64(column%f.bins) % int64(f.length)
		root, ok := roots[power]
		if !ok {
			root = f.root(power, f.length)
			roots[power] = root
		}
		return [2][2]float64{{real(root), imag(root)}, {-imag(root), real(root)}}[row/samples][column/f.bins]
	})
}

// cooleyTukey takes the samples for a matrix of radix rows. It transforms the columns, turns each element, and transforms the rows.
func (b *builder) cooleyTukey(f fourier, x *value, radix int) *value {
	rows, parts, width := x.Shape[0], x.Shape[1], f.length/radix
	height := (x.Shape[2] + width - 1) / width
	x = b.reshape(b.resized(x, 2, height*width), rows, parts*height, width)
	columns := b.transpose(b.fourierMatrix(fourier{radix, radix, 2, f.inverse}, x.DType, parts, height), 1, 0)
	x = b.reshape(b.apply(opr.MatMul{}, columns, x), rows, 2, f.length)
	x = b.timesComplex(x, b.complexTable(x.DType, f.length, func(i int) complex128 { return f.root(int64(i/width)*int64(i%width), f.length) }))
	x = b.reshape(b.transpose(b.reshape(x, rows, 2, radix, width), 0, 2, 1, 3), times(rows, radix), 2, width)
	inner := fourier{width, (f.bins + radix - 1) / radix, f.parts, f.inverse}
	x = b.transpose(b.reshape(b.transform(inner, x), rows, radix, f.parts, inner.bins), 0, 2, 3, 1)
	return b.resized(b.reshape(x, rows, f.parts, inner.bins*radix), 2, f.bins)
}

// bluestein uses tk = (t² + k² - (k-t)²) / 2: between two products with a chirp, the transform is a convolution with its conjugate.
func (b *builder) bluestein(f fourier, x *value) *value {
	samples := x.Shape[2]
	size := times(2, 1<<(bits.Len(uint(samples+f.bins-1))-1))
	chirp := func(t int) complex128 { return f.root(int64(t)*int64(t), times(2, f.length)) }
	forward := fourier{size, size, 2, false}
	filter := b.transform(forward, b.complexTable(formats.Float64, size, func(t int) complex128 {
		if t >= f.bins {
			t = size - t
		}
		return cmplx.Conj(chirp(t)) / complex(float64(size), 0)
	}))
	x = b.transform(forward, b.timesComplex(x, b.complexTable(x.DType, samples, chirp)))
	x = b.transform(fourier{size, f.bins, 2, true}, b.timesComplex(x, b.cast(filter, x.DType)))
	return b.resized(b.timesComplex(x, b.complexTable(x.DType, f.bins, chirp)), 1, f.parts)
}

// complexTable returns one constant signal.
func (b *builder) complexTable(d formats.DType, samples int, at func(int) complex128) *value {
	return b.table(d, formats.Shape{1, 2, samples}, func(i int) float64 {
		if i < samples {
			return real(at(i))
		}
		return imag(at(i - samples))
	})
}

// timesComplex multiplies signals by a complex one, sample by sample.
func (b *builder) timesComplex(x, y *value) *value {
	product := b.binary(opr.Mul, b.part(x, 1, 0, 1), y)
	if x.Shape[1] == 1 {
		return product
	}
	turned := b.join(1, b.unary(opr.Neg, b.part(y, 1, 1, 1)), b.part(y, 1, 0, 1))
	return b.binary(opr.Add, product, b.binary(opr.Mul, b.part(x, 1, 1, 1), turned))
}

// resized cuts an axis of x to that size, or adds zeros at its end.
func (b *builder) resized(x *value, axis, size int) *value {
	if !b.isLess(x.Shape[axis], size) {
		return b.part(x, axis, 0, size)
	}
	pad := opr.Pad{Before: make([]int, len(x.Shape)), After: make([]int, len(x.Shape)), Border: opr.BorderConstant}
	pad.After[axis] = extent.Sub(size, x.Shape[axis])
	return b.apply(pad, x)
}
