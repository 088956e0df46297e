package lower

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestInPlace(t *testing.T) {
	relu := opr.ElemwiseOf(opr.ReLU)
	for name, c := range map[string]struct {
		shape []int
		// reader also reads the Concat's first input.
		reader graph.Op
		want   []bool
	}{
		"a kernel takes gaps":              {[]int{1, 8, 4, 4}, relu, []bool{true, false, true, false}},
		"a Reshape does not":               {[]int{1, 8, 4, 4}, opr.Reshape{Shape: []int{128}}, []bool{false, false, true, false}},
		"nor does the reference evaluator": {[]int{1, 8, 4, 4}, opr.TypeCvt{Output: graph.Encoding{DType: formats.Int32}}, []bool{false, false, true, false}},
		"nor a tensor of five axes":        {[]int{2, 8, 4, 4, 2}, relu, []bool{false, false, false, false}},
	} {
		g := &graph.Graph{}
		add := func(name string, op graph.Op, inputs ...*graph.Value) *graph.Node {
			n, err := g.Add(name, op, inputs...)
			if err != nil {
				t.Fatal(err)
			}
			return n
		}
		x := g.AddInput("x", graph.Float32(c.shape...))
		a, b := add("a", relu, x).Outputs[0], add("b", relu, x).Outputs[0]
		add("reader", c.reader, a)
		joined := add("joined", opr.Concat{Axis: 1}, a, x, b, b)
		if got := Share(g, nil).InPlace[joined]; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
