package extent

import (
	"math/rand/v2"
	"strings"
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
			if read, err := Parse(String(e), []Symbol{a, b}); err != nil || read != e {
				t.Fatalf("seed %d: %s is read as %s: %v", seed, String(e), String(read), err)
			}
			if got := bySteps(e, values); got != want {
				t.Fatalf("seed %d: step by step, %s is %d at %v, want %d", seed, String(e), got, values, want)
			}
			open, plain = append(open, e), append(plain, want)
		}
	}
}

func bySteps(e int, values Values) int {
	if !IsOpen(e) || e == Symbols(e)[0].Extent() {
		return values.Of(e)
	}
	operation, a, b := Split(e)
	return [...]func(a, b int) int{Sum: Add, Product: Mul, Division: FloorDiv, Minimum: Min}[operation](bySteps(a, values), bySteps(b, values))
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		" 2 * ( h + 1 ) - h ":      "h+2",
		"w/8*3":                    "3*(w/8)",
		"max(h, 4)":                "h-min(4,h)+4",
		"floor(3*h/2)":             "floor((3*h)/2)",
		"h/2":                      "may leave a remainder",
		"floor(h/2*2)":             "may leave a remainder",
		"floor(h/2+1/2)":           "may leave a remainder",
		"floor(h/0)":               "divides by 0",
		"2h":                       `got "2h", want a whole number or a dimension: h, w`,
		"h w":                      "want an operator",
		"(h":                       `it ends where ")" should be`,
		"":                         "it ends where",
		"2305843009213706297":      "too complex",
		"4000000000*4000000000*h":  "too complex",
		"h*h*h*h*h*h*h*h*h":        "too complex",
		strings.Repeat("(", 99):    "nested over the limit",
		strings.Repeat("h+", 1000): "limited to 1024 characters",
	} {
		e, err := Parse(text, []Symbol{{"h", 1}, {"w", 32}})
		if err == nil && String(e) != want || err != nil && !strings.Contains(err.Error(), want) && wide == 1 {
			t.Errorf("%.20q gives %s and %v, want %s", text, String(e), err, want)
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
		{Mul(halved(halved(w)), 2), "(w/2)"},
		{FloorDiv(Mul(Add(h, 2), w), Add(h, 2)), "w"},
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
