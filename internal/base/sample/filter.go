package sample

import "math"

// Triangle is the weight of linear interpolation at a distance. It reaches 1 element each way.
func Triangle(distance float64) float64 { return max(1-math.Abs(distance), 0) }

// Cubic is the weight of Keys's cubic convolution with the parameter a at a distance.
// It reaches 2 elements each way.
func Cubic(distance, a float64) float64 {
	x := math.Abs(distance)
	switch {
	case x <= 1:
		return ((a+2)*x-(a+3))*x*x + 1
	case x < 2:
		return a * (((x-5)*x+8)*x - 4)
	}
	return 0
}
