package raw

import (
	"testing"

	"github.com/layoutopt/layoutopt/formats"
)

func TestEveryElementTypeIsReadAsItself(t *testing.T) {
	for d := formats.DType(0); d.Valid(); d++ {
		low, high := d.Range()
		data := Aligned(3 * d.Size())
		want := []float64{max(low, -1024), min(high, 1024), 0}
		for i, v := range want {
			Set(d, data, i, v)
		}
		for i, v := range want {
			if got := Get(d, data, i); got != v {
				t.Errorf("%v of %v comes back as %v", v, d, got)
			}
		}
	}
}
