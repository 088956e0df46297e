package vision

import (
	"errors"
	"fmt"
	"math"

	"github.com/layoutopt/layoutopt/internal/base/panics"
)

// Point is a position in a picture or a tensor.
type Point struct{ X, Y float32 }

// Transform is a projective map of the plane: a 3x3 matrix in row-major order, as OpenCV has it,
// that multiplies the column (x, y, 1).
type Transform [9]float64

// Affine returns the map from (x, y) to (a*x + b*y + c, d*x + e*y + f).
func Affine(a, b, c, d, e, f float64) Transform { return Transform{a, b, c, d, e, f, 0, 0, 1} }

// Point returns where p goes.
func (t Transform) Point(p Point) Point {
	x, y := float64(p.X), float64(p.Y)
	w := t[6]*x + t[7]*y + t[8]
	return Point{float32((t[0]*x + t[1]*y + t[2]) / w), float32((t[3]*x + t[4]*y + t[5]) / w)}
}

// Box returns the least box that holds where b's corners go.
func (t Transform) Box(b Box) Box {
	p, q, r, s := t.Point(Point{b.X0, b.Y0}), t.Point(Point{b.X1, b.Y0}), t.Point(Point{b.X0, b.Y1}), t.Point(Point{b.X1, b.Y1})
	return Box{min(p.X, q.X, r.X, s.X), min(p.Y, q.Y, r.Y, s.Y), max(p.X, q.X, r.X, s.X), max(p.Y, q.Y, r.Y, s.Y)}
}

// Then returns the map that applies t, and then next.
func (t Transform) Then(next Transform) (both Transform) {
	for i := range both {
		row, column := i-i%3, i%3
		both[i] = next[row]*t[column] + next[row+1]*t[3+column] + next[row+2]*t[6+column]
	}
	return both
}

var errSingular = errors.New("the transform has no inverse: it maps the plane to a line or a point, or is not finite")

// Inverse returns the map that undoes t.
func (t Transform) Inverse() (_ Transform, err error) {
	defer panics.Catch(&err)
	inverse := Transform{
		t[4]*t[8] - t[5]*t[7], t[2]*t[7] - t[1]*t[8], t[1]*t[5] - t[2]*t[4],
		t[5]*t[6] - t[3]*t[8], t[0]*t[8] - t[2]*t[6], t[2]*t[3] - t[0]*t[5],
		t[3]*t[7] - t[4]*t[6], t[1]*t[6] - t[0]*t[7], t[0]*t[4] - t[1]*t[3],
	}
	a, b, c := t[0]*inverse[0], t[1]*inverse[3], t[2]*inverse[6]
	// A determinant that is lost in the rounding of its terms stands for 0.
	if !(math.Abs(a+b+c) > 1e-12*(math.Abs(a)+math.Abs(b)+math.Abs(c))) {
		return Transform{}, errSingular
	}
	for i := range inverse {
		inverse[i] /= a + b + c
	}
	return inverse, nil
}

// Similarity returns the rotation, uniform scale and shift that takes the points from nearest to
// the points to, by least squares. It aligns a face's landmarks with a recognizer's template.
func Similarity(from, to []Point) (_ Transform, err error) {
	defer panics.Catch(&err)
	if len(from) != len(to) || len(from) < 2 {
		return Transform{}, fmt.Errorf("got %d and %d points, want as many of each, and at least 2", len(from), len(to))
	}
	// As complex numbers, the map is z*factor + shift.
	number := func(p Point) complex128 { return complex(float64(p.X), float64(p.Y)) }
	var fromMean, toMean, covariance, variance complex128
	for i := range from {
		fromMean, toMean = fromMean+number(from[i]), toMean+number(to[i])
	}
	count := complex(float64(len(from)), 0)
	fromMean, toMean = fromMean/count, toMean/count
	for i := range from {
		z := number(from[i]) - fromMean
		conjugate := complex(real(z), -imag(z))
		covariance, variance = covariance+conjugate*(number(to[i])-toMean), variance+conjugate*z
	}
	factor := covariance / variance
	shift := toMean - factor*fromMean
	t := Affine(real(factor), -imag(factor), real(shift), imag(factor), real(factor), imag(shift))
	if _, err := t.Inverse(); err != nil {
		return Transform{}, errors.New("the points coincide, or are not finite")
	}
	return t, nil
}

// Perspective returns the map that takes four corners to four others, as OpenCV's
// getPerspectiveTransform does. It straightens a number plate or a line of text.
func Perspective(from, to [4]Point) (_ Transform, err error) {
	defer panics.Catch(&err)
	toSquare, err := fromSquare(from).Inverse()
	if err == nil {
		_, err = fromSquare(to).Inverse()
	}
	if err != nil {
		return Transform{}, errors.New("three of the corners lie on a line, or they are not finite")
	}
	return toSquare.Then(fromSquare(to)), nil
}

// fromSquare maps (0, 0), (1, 0), (1, 1) and (0, 1) to the corners.
func fromSquare(corners [4]Point) Transform {
	var x, y [4]float64
	for i, p := range corners {
		x[i], y[i] = float64(p.X), float64(p.Y)
	}
	// The last row is what keeps the corners from being a parallelogram.
	skewX, skewY := x[0]-x[1]+x[2]-x[3], y[0]-y[1]+y[2]-y[3]
	determinant := (x[1]-x[2])*(y[3]-y[2]) - (x[3]-x[2])*(y[1]-y[2])
	g, h := (skewX*(y[3]-y[2])-skewY*(x[3]-x[2]))/determinant, (skewY*(x[1]-x[2])-skewX*(y[1]-y[2]))/determinant
	return Transform{x[1]*(g+1) - x[0], x[3]*(h+1) - x[0], x[0], y[1]*(g+1) - y[0], y[3]*(h+1) - y[0], y[0], g, h, 1}
}
