package portable

import (
	"math"
	"slices"
	"testing"
)

// Angles beside the multiples of a quarter turn are where the reduction loses most.
func TestSineRoundsAsTheLibrary(t *testing.T) {
	angles := []float64{0, math.Copysign(0, -1), 1e-40, 1e30, math.Inf(1), math.NaN()}
	for turns := 1.0; turns < 1e7; turns = math.Ceil(turns * 1.01) {
		angles = append(angles, float64(float32(turns*math.Pi/2)), float64(float32(-turns/7)))
	}
	for ahead, exact := range map[float64]func(float64) float64{0: math.Sin, 0.5: math.Cos} {
		got := slices.Clone(angles)
		sine(got, ahead, exact)
		for i, x := range angles {
			want := exact(x)
			if math.Abs(got[i]-want) > 1e-8*math.Abs(want) || math.IsNaN(got[i]) != math.IsNaN(want) || want == 0 && math.Signbit(got[i]) != math.Signbit(want) {
				t.Errorf("%v half turns past %v gives %v, want %v", ahead, x, got[i], want)
			}
		}
	}
}
