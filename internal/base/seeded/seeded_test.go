package seeded

import (
	"testing"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestASelectorIsWhatTheModelTestsFor(t *testing.T) {
	g, rate := new(graph.Graph), graph.TensorOf([]int64{16000})
	selector := g.AddInput("rate", rate.Type)
	g.AddInput("index", rate.Type)
	usual, err := g.Add("usual", opr.Constant{Value: rate})
	if err == nil {
		_, err = g.Add("test", opr.Compare{Mode: opr.Equal}, usual.Outputs[0], selector)
	}
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{16000, 0} {
		if got := Input(g, i, 1).Float64s()[0]; got != want {
			t.Errorf("input %d is %v, want %v", i, got, want)
		}
	}
}
