package model

import (
	"math/rand/v2"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// noise returns seeded numbers between -1 and 1, which differ with the shape.
func noise(shape ...int) *graph.Tensor {
	t := graph.NewTensor(graph.Float32(shape...))
	random := rand.New(rand.NewPCG(uint64(t.Shape.Size()), uint64(len(shape))))
	for i := range graph.Elements[float32](t) {
		graph.Elements[float32](t)[i] = 2*random.Float32() - 1
	}
	return t
}

// evaluated returns the y that the nodes make of x.
func evaluated(t *testing.T, opset int, x *graph.Tensor, initializers tensors, nodes ...[]byte) *graph.Tensor {
	t.Helper()
	g, err := build(onnxFile(opset, onnxGraph(x.Type, formats.Float32, initializers, nodes...)), Options{})
	check(t, err)
	out, err := g.Eval(t.Context(), tensors{"x": x}, nil)
	check(t, err)
	return out["y"]
}

func TestFusedOperatorsEqualTheirParts(t *testing.T) {
	int32s := func(shape dims, values ...int32) *graph.Tensor { return graph.TensorOf(values, shape...) }
	const filtered = -10000
	initializers := tensors{
		"filter": noise(2, 2, 1), "two": noise(2), "matrix": noise(4, 4), "gamma": noise(4), "beta": vector(1, 2, 3, 4), "bias": vector(0.5, 0, -1, 2),
		"half": scalar[float32](0.5), "quick": scalar[float32](1.702), "low": scalar[float32](-0.25), "rows": int64s(4, 4), "packing": int64s(2, 2, 2, 3, 2),
		"ids": int32s(dims{2, 2}, 3, 0, 1, 1), "places": int32s(dims{1, 2}, 0, 1), "table": noise(5, 4),
		"weights": noise(4, 12), "biases": noise(12), "scores": noise(1, 2, 2, 2),
		"ends": int32s(dims{2}, 1, 2), "spans": int32s(dims{4}, 1, 2, 0, 1), "kept": int32s(dims{2, 2}, 1, 0, 0, 1), "keptByQuery": int32s(dims{2, 2, 2}, 1, 0, 1, 0, 0, 1, 0, 1),
		"afterEnds": floats(dims{2, 1, 1, 2}, 0, filtered, 0, 0), "outsideSpans": floats(dims{2, 1, 1, 2}, 0, filtered, filtered, 0),
	}
	heads, tiny := intAttr("num_heads", 2), floatAttr("epsilon", 1e-12)
	projected := append(lines("p = MatMul x weights", "s = Add p biases"), node("q k v = Split s", intAttr("axis", 2), intAttr("num_outputs", 3)))
	attended := func(mask string, more ...[]byte) [][]byte {
		return append(nodes(node("y = Attention q k v "+mask, append(more, intAttr("q_num_heads", 2), intAttr("kv_num_heads", 2))...)), projected...)
	}
	for name, c := range map[string]struct{ fused, parts [][]byte }{
		"FusedConv": {
			nodes(node("y = com.microsoft.FusedConv x filter two x", stringAttr("activation", "Clip"), message{}.string(1, "activation_params").float(7, -0.25).float(7, 0.5))),
			lines("c = Conv x filter two", "s = Add c x", "y = Clip s low half")},
		"FusedGemm": {
			nodes(node("r = Reshape x rows"), node("y = com.microsoft.FusedGemm r matrix bias", intAttr("transB", 1), stringAttr("activation", "Elu"), floatAttr("activation_alpha", 3))),
			nodes(node("r = Reshape x rows"), node("g = Gemm r matrix bias", intAttr("transB", 1)), node("y = Elu g", floatAttr("alpha", 3)))},
		"FusedMatMul": {
			nodes(node("y = com.microsoft.FusedMatMul x x", intAttr("transBatchA", 1), intAttr("transB", 1), floatAttr("alpha", 0.5))),
			nodes(node("a = Transpose x", intsAttr("perm", 1, 0, 2)), node("b = Transpose x", intsAttr("perm", 0, 2, 1)), node("p = MatMul a b"), node("y = Mul p half"))},
		"BiasGelu":  {lines("y = com.microsoft.BiasGelu x bias"), lines("s = Add x bias", "y = Gelu s")},
		"FastGelu":  {lines("y = com.microsoft.FastGelu x"), nodes(node("y = Gelu x", stringAttr("approximate", "tanh")))},
		"QuickGelu": {lines("y = com.microsoft.QuickGelu x"), lines("a = Mul x quick", "s = Sigmoid a", "y = Mul x s")},
		"SkipLayerNormalization": {
			lines("n m d s = com.microsoft.SkipLayerNormalization x x gamma beta bias", "y = Sum n m d s"),
			nodes(node("s = Sum x x bias"), node("n m d = LayerNormalization s gamma beta", tiny), node("y = Sum n m d s"))},
		"SkipSimplifiedLayerNormalization": {
			lines("y = com.microsoft.SkipSimplifiedLayerNormalization x x gamma bias"), nodes(node("s = Sum x x bias"), node("y = RMSNormalization s gamma", tiny))},
		"EmbedLayerNormalization": {
			lines("y = com.microsoft.EmbedLayerNormalization ids kept table matrix matrix gamma beta"),
			append(lines("w = Gather table ids", "p = Gather matrix places", "g = Gather matrix kept", "s = Sum w p g"), node("y = LayerNormalization s gamma beta", tiny))},
		"the lengths from EmbedLayerNormalization": {
			nodes(node("n l = com.microsoft.EmbedLayerNormalization ids _ table matrix _ gamma beta ids"), node("y = Cast l", intAttr("to", 1))),
			nodes(node("y = Constant", tensorAttr("value", vector(0, 2))))},
		"Attention with ends":         {nodes(node("y = com.microsoft.Attention x weights biases ends", heads)), attended("afterEnds")},
		"Attention with starts":       {nodes(node("y = com.microsoft.Attention x weights biases spans", heads)), attended("outsideSpans")},
		"Attention with a mask":       {nodes(node("y = com.microsoft.Attention x weights biases kept", heads)), attended("outsideSpans")},
		"Attention with a query mask": {nodes(node("y = com.microsoft.Attention x weights biases keptByQuery", heads)), attended("outsideSpans")},
		"causal Attention with a bias": {
			nodes(node("y = com.microsoft.Attention x weights biases ends _ scores", heads, intAttr("unidirectional", 1), floatAttr("scale", 2))),
			append(attended("both", intAttr("is_causal", 1), floatAttr("scale", 2)), node("both = Add afterEnds scores"))},
		"MultiHeadAttention": {
			nodes(node("p = MatMul x weights"), node("q k v = Split p", intAttr("axis", 2), intAttr("num_outputs", 3)), node("y = com.microsoft.MultiHeadAttention q k v biases _ scores", heads)),
			attended("scores")},
		"packed MultiHeadAttention": {
			nodes(node("p = MatMul x weights"), node("r = Reshape p packing"), node("y = com.microsoft.MultiHeadAttention r", heads)),
			nodes(node("p = MatMul x weights"), node("r = Reshape p packing"), node("a b c = Split r", intAttr("axis", 3), intAttr("num_outputs", 3)), node("s = Shape x"),
				node("q = Reshape a s"), node("k = Reshape b s"), node("v = Reshape c s"), node("y = com.microsoft.MultiHeadAttention q k v", heads))},
	} {
		t.Run(name, func(t *testing.T) {
			x := noise(2, 2, 4)
			wantTensor(t, evaluated(t, 23, x, initializers, c.fused...), evaluated(t, 23, x, initializers, c.parts...))
		})
	}
	for want, n := range map[string][]byte{
		"com.microsoft.Attention with a cache":          node("y = com.microsoft.Attention x weights biases _ x", heads),
		"com.microsoft.MultiHeadAttention with a cache": node("y = com.microsoft.MultiHeadAttention x x x _ _ _ x x", heads),
		"with do_rotary":                     node("y = com.microsoft.Attention x weights biases", heads, intAttr("do_rotary", 1)),
		`activation "Mish" is not supported`: node("y = com.microsoft.FusedConv x filter", stringAttr("activation", "Mish")),
	} {
		_, err := build(onnxFile(23, floatModel(dims{2, 2, 4}, initializers, n)), Options{})
		wantError(t, err, want)
	}
}
