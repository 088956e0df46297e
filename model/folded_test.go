package model

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/seeded"
	"github.com/layoutopt/layoutopt/opr"
)

// The two Transposes differ only in an attribute, and the two models only in their weights.
func TestFoldCacheChangesNoResult(t *testing.T) {
	folded := new(FoldCache)
	for _, seed := range []int{1, 2, 1} {
		m := must(Parse(onnxFile(13, floatModel(dims{-1, 12, 12}, tensors{"w": seeded.Tensor(graph.Float32(12, 12, 12), seed)},
			node("a = Transpose w", intsAttr("perm", 1, 0, 2)), node("b = Transpose w", intsAttr("perm", 2, 1, 0)), node("c = Sub a b"), node("y = Add x c")))))
		run := func(cache *FoldCache) []float64 {
			g := must(m.Graph(Options{Shapes: map[string]formats.Shape{"x": {1, 12, 12}}, Folded: cache}))
			return must(g.Eval(t.Context(), tensors{"x": seeded.Tensor(graph.Float32(1, 12, 12), 3)}, nil))["y"].Float64s()
		}
		if !cmp.Equal(run(folded), run(nil)) {
			t.Errorf("with the weights of seed %d, the cache changes the result", seed)
		}
	}
}

func TestFoldCacheSharesWeights(t *testing.T) {
	m := must(Parse(onnxFile(13, floatModel(dims{-1, 12, 12}, tensors{"w": seeded.Tensor(graph.Float32(12, 12, 12), 1)},
		node("a = Transpose w", intsAttr("perm", 1, 0, 2)), node("b = Sub a w"), node("y = MatMul x b")))))
	folded := new(FoldCache)
	weightAt := func(batch int) *byte {
		g := must(m.Graph(Options{Shapes: map[string]formats.Shape{"x": {batch, 12, 12}}, Folded: folded}))
		return &g.Nodes[0].Op.(opr.Constant).Value.Data[0]
	}
	if weightAt(1) != weightAt(12) {
		t.Error("each graph has its own copy of the folded weight")
	}
}
