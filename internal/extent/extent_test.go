package extent

import (
	"math/rand/v2"
	"testing"
)

// TestExpressionsKeepTheirValues holds random expressions to the same arithmetic on numbers.
func TestExpressionsKeepTheirValues(t *testing.T) {
	a, b := Symbol{"a", 1}, Symbol{"b", 4}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		values := Values{"a": 1 + r.IntN(40), "b": 4 + 4*r.IntN(10)}
		open, plain := []int{a.Extent(), b.Extent(), 2, 3, -5, 8}, []int{values["a"], values["b"], 2, 3, -5, 8}
		for step := range 6 {
			i, j := r.IntN(len(open)), r.IntN(len(open))
			op := []func(a, b int) int{Add, Sub, Min, Max, Mul, FloorDiv, FloorDiv, CeilDiv}[r.IntN(8)]
			if plain[j] <= 0 || step > 3 && max(plain[i], -plain[i]) > 1000 {
				op = Add
			}
			e, want := op(open[i], open[j]), op(plain[i], plain[j])
			if got := values.Of(e); got != want {
				t.Fatalf("seed %d: %s is %d at %v, want %d", seed, String(e), got, values, want)
			}
			if AtLeast(e, open[i]) && want < plain[i] {
				t.Fatalf("seed %d: %s is not at least %s at %v", seed, String(e), String(open[i]), values)
			}
			open, plain = append(open, e), append(plain, want)
		}
	}
}

func TestEqualExtentsHaveOneHandle(t *testing.T) {
	h, w := Symbol{"h", 1}.Extent(), Symbol{"w", 32}.Extent()
	halved := func(e int) int { return Add(FloorDiv(Sub(e, 1), 2), 1) } // by a window of 3 with a stride of 2
	for _, c := range []struct {
		e    int
		want string
	}{
		{halved(halved(h)), "floor((h+3)/4)"},
		{Mul(halved(halved(w)), 2), "16*(w/32)"},
		{FloorDiv(Mul(Add(h, 2), w), Add(h, 2)), "32*(w/32)"},
		{Sub(Add(h, 7), h), "7"},
		{Min(h, 0), "0"},
		{Min(h, 9), "min(9,h)"},
		{FloorDiv(Mul(h, w), Mul(w, 2)), "floor(h/2)"},
		{Max(Sub(Mul(halved(halved(h)), 2), halved(h)), 0), "-floor((h+1)/2)+2*floor((h+3)/4)"}, // as SAME padding is
	} {
		if got := String(c.e); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	if steps := Divisors(halved(halved(h)), FloorDiv(w, 64)); steps["h"] != 4 || steps["w"] != 64 {
		t.Errorf("the steps are %v", steps)
	}
	if IsOpen(h+1) || IsOpen(h*2) || IsOpen(1<<31-1) {
		t.Error("a number passes for a handle")
	}
}
