package randgraph_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
)

func TestGraphsAreFiniteAndUseEveryOperator(t *testing.T) {
	kinds := map[string]bool{}
	for seed := range uint64(200) {
		g := randgraph.New(seed, randgraph.Options{Quantized: seed%2 == 1})
		for _, n := range g.Nodes {
			kinds[n.Op.Kind()] = true
		}
		outputs, err := g.Eval(t.Context(), randgraph.Inputs(g, seed), nil)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for name, out := range outputs {
			if slices.ContainsFunc(out.Float64s(), func(v float64) bool { return !(math.Abs(v) < 1000) }) {
				t.Errorf("seed %d: output %q is huge or not a number", seed, name)
			}
		}
	}
	want := []string{
		"Broadcast", "Cast", "Compare", "Concat", "Constant", "ConvBias", "Convolution", "ConvolutionBackwardData",
		"Depthwise", "Elemwise", "ElemwiseMultiType", "Gather", "Lookup", "MatMul", "Normalize", "Pad", "Pooling",
		"Reduce", "Reinterpret", "Reshape", "Resize", "Shuffle", "Slice", "Softmax", "Split", "Transpose", "TypeCvt",
		"WarpPerspective", "Where",
	}
	if got := slices.Sorted(maps.Keys(kinds)); !slices.Equal(got, want) {
		t.Errorf("operators are %v, want %v", got, want)
	}
}

func TestASeedRepeats(t *testing.T) {
	for _, o := range []randgraph.Options{{}, {Quantized: true}} {
		g := randgraph.New(7, o)
		if !reflect.DeepEqual(g, randgraph.New(7, o)) || reflect.DeepEqual(g.Nodes, randgraph.New(8, o).Nodes) {
			t.Errorf("%+v: the graph is not a function of the seed", o)
		}
		if !reflect.DeepEqual(randgraph.Inputs(g, 1), randgraph.Inputs(g, 1)) || reflect.DeepEqual(randgraph.Inputs(g, 1), randgraph.Inputs(g, 2)) {
			t.Errorf("%+v: the inputs are not a function of the seed", o)
		}
	}
}
