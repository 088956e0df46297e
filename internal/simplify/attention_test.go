package simplify

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/chain"
	"github.com/layoutopt/layoutopt/internal/testutil/randgraph"
	"github.com/layoutopt/layoutopt/opr"
)

const batch, heads, tokens, depth = 2, 3, 5, 4

// projections are ways to get q, k and v, as batch x heads x tokens x depth. Keys come transposed.
var projections = map[string]func(b net){
	"one projection": func(b net) {
		b.input("x", batch, tokens, 3*heads*depth)
		b.reshape("split", "x", batch, tokens, 3, heads, depth)
		b.transpose("all", "split", 2, 0, 3, 1, 4)
		b.op("part", opr.Split{Sizes: []int{1, 1, 1}}, "all")
		for i, name := range []string{"unscaled", "keys", "v"} {
			b.reshape(name, fmt.Sprint("part.", i), batch, heads, tokens, depth)
		}
		b.by("q", opr.Mul, "unscaled", 0.5)
		b.transpose("k", "keys", 0, 1, 3, 2)
	},
	"three projections": func(b net) {
		for name, perm := range map[string][]int{"q": {0, 2, 1, 3}, "k": {0, 2, 3, 1}, "v": {0, 2, 1, 3}} {
			b.input(name+"x", batch, tokens, heads*depth)
			b.reshape(name+"split", name+"x", batch, tokens, heads, depth)
			b.transpose(name, name+"split", perm...)
		}
	},
	"an image": func(b net) {
		b.input("x", batch, 3*heads*depth, 1, tokens)
		b.reshape("split", "x", batch, heads, 3*depth, tokens)
		b.op("part", opr.Split{Axis: 2, Sizes: []int{depth, depth, depth}}, "split")
		b.transpose("q", "part.0", 0, 1, 3, 2)
		b.by("k", opr.Div, "part.1", 3)
		b.transpose("v", "part.2", 0, 1, 3, 2)
	},
	"heads apart": func(b net) {
		b.input("q", batch, heads, tokens, depth)
		b.input("k", batch, heads, depth, tokens)
		b.input("v", batch, heads, tokens, depth)
	},
}

// softmaxes are ways from the scores to the weights.
var softmaxes = map[string]func(b net){
	"plain": func(b net) { b.op("weights", opr.Softmax{Axis: 3}, "scores") },
	"scaled and masked": func(b net) {
		b.by("scaled", opr.Div, "scores", 2)
		b.input("mask", batch, 1, 1, tokens)
		b.elemwise("masked", opr.Add, "mask", "scaled")
		b.op("weights", opr.Softmax{Axis: 3}, "masked")
	},
	"windows": func(b net) {
		b.with("biased", opr.Add, "scores", b.noise(1, heads, tokens, tokens))
		b.reshape("windows", "biased", 1, batch, heads, tokens, tokens)
		b.with("masked", opr.Add, "windows", b.noise(1, batch, 1, tokens, tokens))
		b.reshape("flat", "masked", batch*heads, tokens, tokens)
		b.op("softmax", opr.Softmax{Axis: 2}, "flat")
		b.reshape("weights", "softmax", batch, heads, tokens, tokens)
	},
	"filled": func(b net) {
		b.typedInput("visible", graph.Encoding{DType: formats.Bool}, batch, 1, 1, tokens)
		b.op("lowest", opr.Constant{Value: scalar(-math.MaxFloat32)})
		b.op("masked", opr.Where{}, "visible", "scores", "lowest")
		b.with("biased", opr.Add, "masked", b.noise(tokens, tokens))
		b.op("weights", opr.Softmax{Axis: 3}, "biased")
	},
	"safe, with a row all masked": func(b net) {
		b.op("hidden", opr.Constant{Value: graph.TensorOf([]bool{false, true, false, false, false}, tokens, 1)})
		b.op("never", opr.Constant{Value: scalar(-infinity)})
		b.op("zero", opr.Constant{Value: scalar(0)})
		b.op("masked", opr.Where{}, "hidden", "never", "scores")
		b.op("softmax", opr.Softmax{Axis: 3}, "masked")
		b.op("number", opr.Compare{Mode: opr.Equal}, "softmax", "softmax")
		b.op("weights", opr.Where{}, "number", "softmax", "zero")
	},
}

func attentionGraph(project, softmax func(b net)) *graph.Graph {
	return build(func(b net) {
		project(b)
		b.op("scores", opr.MatMul{}, "q", "k")
		softmax(b)
		b.op("mixed", opr.MatMul{}, "weights", "v")
		b.transpose("joined", "mixed", 0, 2, 1, 3)
		b.reshape("y", "joined", batch, tokens, heads*depth)
	})
}

func kindsAfter(t *testing.T, g *graph.Graph, o Options) (*graph.Graph, map[string]int) {
	t.Helper()
	after, kinds := rewritten(t, g, o), map[string]int{}
	if err := agree(t, g, after); err != nil {
		t.Fatalf("%v in:\n%s", err, text(after))
	}
	for _, n := range after.Nodes {
		kinds[n.Op.Kind()]++
	}
	return after, kinds
}

func TestAttentionIsOneNode(t *testing.T) {
	for projection, project := range projections {
		for spelling, softmax := range softmaxes {
			t.Run(projection+", "+spelling, func(t *testing.T) {
				fused, kinds := kindsAfter(t, attentionGraph(project, softmax), Options{Attention: true, Verify: true})
				transposes := map[string]int{"an image": 1, "heads apart": 3}[projection]
				if kinds["Attention"] != 1 || kinds["MatMul"]+kinds["Softmax"]+kinds["Elemwise"] > 0 || kinds["Transpose"] != transposes {
					t.Errorf("want an Attention and %d Transposes, got:\n%s", transposes, text(fused))
				}
				if _, kinds := kindsAfter(t, fused, Options{Verify: true}); kinds["Attention"] > 0 {
					t.Error("it is not spelled out again")
				}
			})
		}
	}
}

func TestNearlyAttentionStays(t *testing.T) {
	for name, softmax := range map[string]func(b net){
		"along the queries": func(b net) { b.op("weights", opr.Softmax{Axis: 2}, "scores") },
		"weights read twice": func(b net) {
			b.op("weights", opr.Softmax{Axis: 3}, "scores")
			b.output("weights")
		},
		"scaled after its mask": func(b net) {
			b.with("masked", opr.Add, "scores", b.noise(tokens))
			b.by("scaled", opr.Mul, "masked", 3)
			b.op("weights", opr.Softmax{Axis: 3}, "scaled")
		},
	} {
		if _, kinds := kindsAfter(t, attentionGraph(projections["one projection"], softmax), Options{Attention: true}); kinds["Attention"] > 0 {
			t.Errorf("%s: it is taken for attention", name)
		}
	}
}

func TestAWhereDiscardsNaNScores(t *testing.T) {
	for _, fill := range []float32{-infinity, -1e9} {
		g := attentionGraph(projections["heads apart"], func(b net) {
			b.op("hidden", opr.Constant{Value: graph.TensorOf([]bool{true, false, false, false, true}, tokens)})
			b.op("fill", opr.Constant{Value: scalar(fill)})
			b.op("masked", opr.Where{}, "hidden", "fill", "scores")
			b.op("weights", opr.Softmax{Axis: 3}, "masked")
		})
		fused, kinds := kindsAfter(t, g, everything)
		if kinds["Attention"] != 1 {
			t.Errorf("a fill of %v is not fused", fill)
		}
		inputs := randgraph.Inputs(g, 1)
		floats(inputs["k"])[0], floats(inputs["k"])[tokens-1] = nan, infinity
		sameNumbers(t, g, fused, inputs, 1e-6)
	}
}

func TestEveryFormOfAttentionIsSpelledOut(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		coin := func() bool { return r.IntN(2) == 0 }
		op := opr.Attention{
			Heads: heads, Depth: depth, ValueDepth: depth, Scale: 0.5, Softcap: oneOf[float32](r, 0, 2),
			Replacing: [2]bool{coin(), coin()}, Causal: coin(), ZeroMaskedRows: coin(), ZeroEmptyRows: coin(),
		}
		g := build(func(b net) {
			b.input("x", batch, tokens, 3*heads*depth)
			b.op("part", opr.Split{Axis: 2, Sizes: []int{heads * depth, heads * depth, heads * depth}}, "x")
			inputs := []string{"part.0", "part.1", "part.2"}
			for len(inputs) < 4 || len(inputs) == 4 && !op.Causal && coin() {
				mask := b.noise(oneOf(r, 1, tokens), oneOf(r, 1, tokens))
				for i := range floats(mask) {
					floats(mask)[i] = oneOf(r, floats(mask)[i], -infinity)
				}
				inputs = append(inputs, fmt.Sprint("mask", len(inputs)))
				b.op(inputs[len(inputs)-1], opr.Constant{Value: mask})
			}
			b.op("y", op, inputs...)
		})
		inputs := randgraph.Inputs(g, 1)
		floats(inputs["x"])[r.IntN(tokens)*3*heads*depth+r.IntN(2*heads*depth)] = nan // in a query or a key
		sameNumbers(t, g, rewritten(t, g, Options{Verify: true}), inputs, 1e-5)
		inPlace := rewritten(t, g, everything)
		sameNumbers(t, g, inPlace, inputs, 1e-5)
		if slices.ContainsFunc(inPlace.Nodes, chain.Is[opr.Slice]) {
			t.Fatalf("the heads are copied in:\n%s", text(inPlace))
		}
	}
}
