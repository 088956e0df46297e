package simplify

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestMatMulReadsBytesOnlyWhereWanted(t *testing.T) {
	g := &graph.Graph{}
	add := func(name string, op graph.Op, inputs ...*graph.Value) *graph.Value {
		n, err := g.Add(name, op, inputs...)
		if err != nil {
			t.Fatal(err)
		}
		return n.Outputs[0]
	}
	a := g.AddInput("a", graph.Type{Encoding: graph.Encoding{DType: formats.Uint8, Scale: 0.5, ZeroPoint: 3}, Shape: []int{2, 5}})
	b := g.AddInput("b", graph.Type{Encoding: graph.Encoding{DType: formats.Int8, Scale: 2}, Shape: []int{5, 4}})
	g.Outputs = []graph.Port{{Name: "y", Value: add("y", opr.MatMul{}, add("left", opr.TypeCvt{}, a), add("right", opr.TypeCvt{}, b))}}
	for _, step := range []struct {
		bytes bool
		want  []string
	}{{true, []string{"MatMul"}}, {false, []string{"TypeCvt", "TypeCvt", "MatMul"}}} {
		if err := Run(t.Context(), g, Options{ByteMatMul: step.bytes, Verify: true}); err != nil {
			t.Fatal(err)
		}
		var kinds []string
		for _, n := range g.Nodes {
			kinds = append(kinds, n.Op.Kind())
		}
		if !slices.Equal(kinds, step.want) {
			t.Errorf("with ByteMatMul %v the nodes are %q, want %q", step.bytes, kinds, step.want)
		}
	}
}
