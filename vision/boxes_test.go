package vision

import (
	"cmp"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestNMS(t *testing.T) {
	nan := float32(math.NaN())
	detections := []Detection{
		{Box{6, 0, 16, 10}, 0.7, 0, 0}, // overlaps only one that is dropped itself
		{Box{3, 0, 13, 10}, 0.8, 0, 1},
		{Box{0, 0, 10, 10}, 0.9, 0, 2},
		{Box{0, 0, 10, 10}, 0.9, 1, 3},
		{Box{0, 0, 10, 5}, 0.5, 1, 4}, // exactly at the limit
		{Box{50, 50, 60, 60}, nan, 0, 5},
		{Box{5, 5, 5, 5}, 0.1, 0, 6},
	}
	var kept []int
	for _, d := range NMS(detections, 0.5) {
		kept = append(kept, d.Index)
	}
	if want := []int{2, 3, 0, 4, 6}; !slices.Equal(kept, want) {
		t.Errorf("kept %v, want %v", kept, want)
	}
	if got := BoxAround(5, 6, 3.2, 4).Rectangle(); got != image.Rect(3, 4, 7, 8) {
		t.Errorf("got %v", got)
	}
}

func TestTopK(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		scores, order := make([]float64, random.IntN(40)), []int(nil)
		for i := range scores {
			scores[i], order = math.Sqrt(float64(random.IntN(9)-1)), append(order, i) // with ties and NaN
		}
		slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
		k := random.IntN(45) - 1
		if got, want := TopK(scores, k), order[:min(max(k, 0), len(order))]; !slices.Equal(got, want) {
			t.Fatalf("the top %d of %v are %v, want %v", k, scores, got, want)
		}
	}
}

func TestFittedTransforms(t *testing.T) {
	from := [4]Point{{10, 12}, {90, 5}, {100, 60}, {3, 40}}
	to := [4]Point{{0, 0}, {94, 0}, {94, 24}, {0, 24}}
	near := func(p, q Point) bool { return math.Hypot(float64(p.X-q.X), float64(p.Y-q.Y)) < 1e-3 }
	perspective, turn := must(Perspective(from, to)), Affine(0.3, -0.4, 7, 0.4, 0.3, -2)
	var turned []Point
	for i, p := range from {
		if got := perspective.Point(p); !near(got, to[i]) {
			t.Errorf("corner %d goes to %v, want %v", i, got, to[i])
		}
		turned = append(turned, turn.Point(p))
	}
	if got := must(Similarity(from[:], turned)).Point(Point{-50, 70}); !near(got, turn.Point(Point{-50, 70})) {
		t.Errorf("got %v", got)
	}
	// No similarity stretches one axis alone, and the nearest takes the mean scale.
	if got := must(Similarity([]Point{{1, 0}, {-1, 0}, {0, 1}, {0, -1}}, []Point{{3, 0}, {-3, 0}, {0, 1}, {0, -1}})); got != Affine(2, 0, 0, 0, 2, 0) {
		t.Errorf("got %v", got)
	}
	for line := range 4 {
		flat := from
		flat[line] = Point{(from[(line+1)%4].X + from[(line+3)%4].X) / 2, (from[(line+1)%4].Y + from[(line+3)%4].Y) / 2}
		if _, err := Perspective(flat, to); err == nil {
			t.Errorf("corners %v are taken", flat)
		}
	}
	if _, err := Similarity([]Point{{1, 1}, {1, 1}}, to[:2]); err == nil {
		t.Error("two equal points are taken")
	}
}
