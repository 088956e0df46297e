package simplify

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/memo"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/opr"
)

func TestMemoGivesEachSourceItsOwnResult(t *testing.T) {
	weightOf := func(m *memo.Memo, rows, matrixSeed int, scale float32) *graph.Tensor {
		g := &graph.Graph{}
		add := func(name string, op graph.Op, inputs ...*graph.Value) *graph.Value {
			n, err := g.Add(name, op, inputs...)
			if err != nil {
				t.Fatal(err)
			}
			return n.Outputs[0]
		}
		matrix := add("matrix", opr.Constant{Value: seeded.Tensor(graph.Float32(64, 32), matrixSeed)})
		product := add("product", opr.MatMul{}, g.AddInput("x", graph.Float32(rows, 64)), matrix)
		g.AddOutput(add("y", opr.ElemwiseOf(opr.Mul), product, add("scale", opr.Constant{Value: scalar(scale)})))
		if err := Run(t.Context(), g, Options{Memo: m}); err != nil {
			t.Fatal(err)
		}
		for _, n := range g.Nodes {
			if conv, ok := n.Op.(opr.Convolver); ok {
				return conv.Common().Weight
			}
		}
		t.Fatal("there is no convolution")
		return nil
	}
	m := new(memo.Memo)
	first := weightOf(m, 1, 1, 2)
	if memo.Age(m); &weightOf(m, 5, 1, 2).Data[0] != &first.Data[0] {
		t.Error("another shape has folded the weights again")
	}
	if !cmp.Equal(weightOf(m, 1, 2, 2), weightOf(nil, 1, 2, 2)) || !cmp.Equal(weightOf(m, 1, 1, 3), weightOf(nil, 1, 1, 3)) {
		t.Error("other weights have been given the first ones' result")
	}
	memo.Age(m)
	if memo.Age(m); &weightOf(m, 1, 1, 2).Data[0] == &first.Data[0] {
		t.Error("weights that nobody has asked for are still kept")
	}
}
