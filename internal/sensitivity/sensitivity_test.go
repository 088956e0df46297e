package sensitivity

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/graph"
)

func TestChooseKeepsJustTheSensitiveNodes(t *testing.T) {
	const nodes = 128
	own := slices.Repeat([]float64{0.002}, nodes)
	own[3], own[77] = 0.2, 0.06
	trials := 0
	rounded, remaining, err := Choose(slices.Repeat([]float64{1}, nodes), 0.05, func(rounded []int) (sum float64, _ error) {
		trials++
		for _, n := range rounded {
			sum = math.Hypot(sum, own[n])
		}
		return sum, nil
	})
	if err != nil || len(rounded) != nodes-2 || slices.Contains(rounded, 3) || slices.Contains(rounded, 77) {
		t.Errorf("rounded %v, %v", rounded, err)
	}
	if want := 0.002 * math.Sqrt(nodes-2); math.Abs(remaining-want) > 1e-9 || trials > nodes/4 {
		t.Errorf("error %v after %d trials, want %v", remaining, trials, want)
	}
}

func TestChooseMayRoundNothing(t *testing.T) {
	rounded, remaining, err := Choose([]float64{1, 2, 3}, 1e-9, func(rounded []int) (float64, error) { return float64(len(rounded)), nil })
	if len(rounded) > 0 || remaining != 0 || err != nil {
		t.Errorf("rounded %v with error %v, %v", rounded, remaining, err)
	}
}

func TestRelativeRMS(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, c := range []struct {
		got, want []float64
		share     float64
	}{
		{[]float64{3, 5}, []float64{3, 4}, 0.2},
		{[]float64{0, inf, nan}, []float64{0, inf, nan}, 0},
		{[]float64{nan}, []float64{1}, inf},
		{[]float64{1}, []float64{0}, inf},
		{[]float64{1}, []float64{1, 1}, inf},
	} {
		if got := RelativeRMS(c.got, c.want); got != c.share {
			t.Errorf("%v against %v: %v, want %v", c.got, c.want, got, c.share)
		}
	}
}

func TestASampleMustGiveNumbers(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	g := &graph.Graph{Inputs: []graph.Port{{Name: "x"}}, Outputs: []graph.Port{{Name: "y"}, {Name: "z"}}}
	vector := func(values []float32) *graph.Tensor { return graph.TensorOf(values, len(values)) }
	for _, c := range []struct {
		x, y, z []float32
		want    string
	}{
		{[]float32{nan, -inf}, []float32{nan, 1}, []float32{0}, ""},
		{[]float32{nan, nan}, []float32{1}, []float32{1}, `input "x" is all NaN`},
		{[]float32{1}, []float32{1}, []float32{nan, inf}, `output "z" has no finite value`},
		{[]float32{1}, []float32{0, nan}, nil, "every output is empty or zero"},
	} {
		err := CheckSample(g, []*graph.Tensor{vector(c.x)}, []*graph.Tensor{vector(c.y), vector(c.z)})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
