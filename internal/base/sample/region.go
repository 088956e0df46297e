package sample

import "math"

// Regions says how a box is divided into bins, and each bin into points, as in RoIAlign.
type Regions struct {
	// Scale takes a box's coordinates to pixels.
	Scale float32
	// Points is how many there are along each axis of a bin, or 0 for about one to a pixel.
	Points int
	// HalfPixel puts pixels' centres at halves. Without it, a box is at least one pixel wide.
	HalfPixel bool
}

// MostPoints bounds the points along an axis of a bin, so that an absurd box cannot stall a run.
const MostPoints = 1 << 12

// Bins is one axis of a box.
type Bins struct {
	start, size float32
	// Points is how many each bin has.
	Points int
}

// Divide cuts the range from low to high into so many bins.
// The conversions keep a compiler from fusing, which would round differently.
func (r Regions) Divide(low, high float32, count int) Bins {
	low, high = float32(low*r.Scale), float32(high*r.Scale)
	length := max(high-low, 1)
	if r.HalfPixel {
		low, high = low-0.5, high-0.5
		length = high - low
	}
	b := Bins{start: low, size: length / float32(count), Points: r.Points}
	if r.Points == 0 && b.size > 0 {
		b.Points = int(min(math.Ceil(float64(b.size)), MostPoints))
	}
	return b
}

// At returns where a point of a bin falls on an axis of n pixels, or false if it is more than a pixel outside.
func (b Bins) At(bin, point, n int) (Span, bool) {
	x := b.start + float32(float32(bin)*b.size) + float32((float32(point)+0.5)*b.size)/float32(b.Points)
	return Replicate.At(float64(min(max(x, 0), float32(n-1))), n), x >= -1 && x <= float32(n)
}
