package opr

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestBoxIndexAgreesWithEveryPair(t *testing.T) {
	overlapping := 0
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		boxes, most := make([]box, 1+r.IntN(400)), float32(seed%6)/5
		for i := range boxes {
			var v [4]float32
			for j := range v {
				v[j] = float32(r.IntN(24)) + float32(seed%2)*r.Float32()
			}
			if r.IntN(50) == 0 {
				v[r.IntN(4)] = float32([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[r.IntN(3)])
			}
			boxes[i] = NonMaxSuppression{Centered: seed%5 == 0}.box(v)
		}
		var index boxIndex
		index.divide(len(boxes), func(i int) box { return boxes[i] })
		for i, b := range boxes {
			want := slices.ContainsFunc(boxes[:i], func(o box) bool { return b.overlaps(o, most) })
			if got := index.overlaps(b, most); got != want {
				t.Fatalf("seed %d: %+v overlaps by over %v: %t, want %t", seed, b, most, got, want)
			} else if got {
				overlapping++
			}
			index.add(b)
		}
	}
	if overlapping < 1000 {
		t.Errorf("only %d boxes overlap", overlapping)
	}
}
