package solver

import "math"

// inf is the cost of what cannot be done.
var inf = math.Inf(1)

func fill(costs []float64, value float64) {
	for i := range costs {
		costs[i] = value
	}
}

// least returns the smallest of costs, or inf if there are none.
func least(costs []float64) float64 {
	low := inf
	for _, c := range costs {
		if c < low { // unlike min, does not wait for the comparison before
			low = c
		}
	}
	return low
}

func addRows(sum, a, b []float64) {
	a, b = a[:len(sum)], b[:len(sum)]
	for i := range sum {
		sum[i] = a[i] + b[i]
	}
}
