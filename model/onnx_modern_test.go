package model

import (
	"encoding/binary"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/dispatch"
	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/gopt"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
	"github.com/layoutopt/layoutopt/profiles"
)

var (
	infinity = float32(math.Inf(1))
	toFloat  = intAttr("to", 1)
)

func int32s(values ...int32) *graph.Tensor { return graph.TensorOf(values, len(values)) }

func shaped(t *graph.Tensor, shape ...int) *graph.Tensor {
	return &graph.Tensor{Type: t.Reshaped(shape...), Data: t.Data}
}

func doubleAttr(values ...float64) message {
	return message{}.string(1, "value").bytes(5, emptyTensor("", 11, len(values)).bytes(9, must(binary.Append(nil, binary.LittleEndian, values))))
}

// compiledCases are held to their answers on the kernels too. The answers were worked out from ONNX's specification.
var compiledCases = map[string]operatorCase{
	"TopK": {x: vector(1, 5, 3, 5), y: vector(5, 5, 3, 1, 3, 2), initializers: tensors{"k": int64s(3)},
		nodes: nodes(node("v i = TopK x k"), node("f = Cast i", toFloat), node("y = Concat v f", axis0))},
	"GatherElements": {x: ramp(2, 2), y: floats(dims{2, 1}, 1, 2), initializers: tensors{"i": shaped(int64s(-1, 0), 2, 1)}, nodes: nodes(node("y = GatherElements x i", intAttr("axis", 1)))},
	"GatherND":       {x: ramp(2, 2, 2), y: floats(dims{2, 2}, 2, 3, 4, 5), initializers: tensors{"i": shaped(int64s(1, 0), 2, 1)}, nodes: nodes(node("y = GatherND x i", intAttr("batch_dims", 1)))},
	"ScatterND":      {x: ramp(2, 2), y: floats(dims{2, 2}, 0, 1, 7, 8), initializers: tensors{"i": int64s(1), "u": vector(7, 8)}, nodes: lines("y = ScatterND x i u")},
	"ScatterElements": {x: vector(1, 2), y: vector(1, 17), initializers: tensors{"i": int64s(1, 1), "u": vector(7, 8)},
		nodes: nodes(node("y = ScatterElements x i u", stringAttr("reduction", "add")))},
	"ScatterElements of whole rows": {x: floats(dims{2, 1}, 2, 0), y: floats(dims{3, 2}, 2, 4, 2, 3, 4, 6), initializers: tensors{"d": ramp(3, 2), "s": int64s(2, 2), "u": ramp(2, 2)},
		nodes: nodes(node("r = Cast x", intAttr("to", 7)), node("i = Expand r s"), node("y = ScatterElements d i u", stringAttr("reduction", "add")))},
	"ScatterElements of nothing": {x: vector(1, 2), y: vector(1, 2), initializers: tensors{"i": int64s(), "u": vector()}, nodes: lines("y = ScatterElements x i u")},
	"RoiAlign": {x: ramp(1, 1, 4, 4), y: floats(dims{1, 1, 1, 2}, 2.5, 4.5), initializers: tensors{"boxes": floats(dims{1, 4}, 0, 0, 4, 2), "i": int64s(0)},
		nodes: nodes(node("y = RoiAlign x boxes i", intAttr("output_width", 2)))},
	"GridSample": {x: floats(dims{1, 1, 2, 2}, 1, 2, 3, 4), y: floats(dims{1, 1, 1, 3}, 2.5, 0.5, 0), initializers: tensors{"g": floats(dims{1, 1, 3, 2}, 0, 0, 1, -1, 3, 0)},
		nodes: lines("y = GridSample x g")},
	"AffineGrid": {opset: 20, x: floats(dims{1, 2, 3}, 2, 0, 1, 0, 1, 0), y: floats(dims{1, 1, 2, 2}, 0, 0, 2, 0), initializers: tensors{"s": int64s(1, 1, 1, 2)}, nodes: lines("y = AffineGrid x s")},
	"cubic Resize": {x: vector(0, 0, 32, 0, 0), y: vector(0, -3, 0, 19, 32, 19, 0, -3, 0, 0), initializers: tensors{"s": vector(2)},
		nodes: nodes(node("y = Resize x _ s", stringAttr("mode", "cubic"), stringAttr("coordinate_transformation_mode", "asymmetric")))},
	"antialiased Resize": {opset: 18, x: vector(0, 8, 0, 0), y: vector(3, 1), initializers: tensors{"s": vector(0.5)},
		nodes: nodes(node("y = Resize x _ s", stringAttr("mode", "linear"), intAttr("antialias", 1)))},
	"Resize of integers": {x: int32s(1<<24+1, 5), y: int32s(1<<24+1, 1<<24+1, 5, 5), initializers: tensors{"s": vector(2)}, nodes: lines("y = Resize x _ s")},

	// The second query scores its keys 0 and 1.
	"causal Attention": {opset: 23, x: floats(dims{1, 2, 2}, 0, 0, 1, 0), y: floats(dims{1, 2, 2}, 1, 1, 2.462117, 2),
		initializers: tensors{"k": floats(dims{1, 2, 1}, 0, 1), "v": floats(dims{1, 2, 1}, 1, 3)},
		nodes:        nodes(node("y = Attention x k v", intAttr("q_num_heads", 2), intAttr("kv_num_heads", 1), intAttr("is_causal", 1)))},
	// The first query sees no key. The second does not see the one that is NaN.
	"masked Attention": {opset: 23, x: floats(dims{1, 1, 2, 1}, 1, 1), y: floats(dims{1, 1, 2, 1}, 0, 3),
		initializers: tensors{"k": floats(dims{1, 1, 2, 1}, float32(math.NaN()), 1), "v": floats(dims{1, 1, 2, 1}, 1, 3), "m": graph.TensorOf([]bool{false, false, false, true}, 2, 2)},
		nodes:        lines("y = Attention x k v m")},
	"Attention masked by -Inf": {opset: 23, x: floats(dims{1, 1, 2, 1}, infinity, 1), y: floats(dims{1, 1, 2, 1}, 0, 3),
		initializers: tensors{"k": floats(dims{1, 1, 2, 1}, 0, 1), "v": floats(dims{1, 1, 2, 1}, 1, 3), "m": floats(dims{2, 2}, -infinity, -infinity, -infinity, 0)},
		nodes:        lines("y = Attention x k v m")},
	"the weights of a masked Attention": {opset: 23, x: floats(dims{1, 1, 2, 1}, 1, 1), y: floats(dims{1, 1, 2, 2}, 0, 0, 0, 1),
		initializers: tensors{"k": floats(dims{1, 1, 2, 1}, 0, 1), "m": graph.TensorOf([]bool{false, true}, 2)},
		nodes:        nodes(node("z pk pv y = Attention x k k m", intAttr("is_causal", 1), intAttr("qk_matmul_output_mode", 3)))},
	"RotaryEmbedding": {opset: 23, x: floats(dims{1, 1, 1, 3}, 1, 2, 9), y: floats(dims{1, 1, 1, 3}, -1, 2, 9),
		initializers: tensors{"cos": floats(dims{2, 1}, 0, 0.6), "sin": floats(dims{2, 1}, 0, 0.8), "at": shaped(int64s(1), 1, 1)},
		nodes:        nodes(node("y = RotaryEmbedding x cos sin at", intAttr("rotary_embedding_dim", 2)))},
	"Einsum":               {x: ramp(2, 3), y: floats(dims{2, 2}, 5, 14, 14, 50), nodes: nodes(node("y = Einsum x x", stringAttr("equation", "ik, jk")))},
	"Einsum diagonal":      {x: ramp(2, 2, 2), y: vector(3, 11), nodes: nodes(node("y = Einsum x", stringAttr("equation", "...ii->...")))},
	"Trilu":                {x: floats(dims{2, 2}, 1, infinity, 3, 4), y: floats(dims{2, 2}, 1, 0, 3, 4), nodes: nodes(node("y = Trilu x", intAttr("upper", 0)))},
	"CumSum":               {x: int32s(1, 2, 3), y: int32s(5, 3, 0), initializers: tensors{"a": scalar[int64](0)}, nodes: nodes(node("y = CumSum x a", intAttr("exclusive", 1), intAttr("reverse", 1)))},
	"Sin of a large angle": {x: vector(1e10), y: vector(-0.487506), nodes: lines("y = Sin x")},
	"Asin":                 {x: vector(0.5, -1), y: vector(0.523599, -1.570796), nodes: lines("y = Asin x")},
	"Acos":                 {x: vector(0.5, -1), y: vector(1.047198, 3.141593), nodes: lines("y = Acos x")},
	"Sinh":                 {x: vector(1, -2), y: vector(1.175201, -3.626860), nodes: lines("y = Sinh x")},
	"Cosh":                 {x: vector(1, -2), y: vector(1.543081, 3.762196), nodes: lines("y = Cosh x")},
	"Asinh":                {x: vector(1, -1e30), y: vector(0.881374, -69.770700), nodes: lines("y = Asinh x")},
	"Acosh":                {x: vector(1, 2), y: vector(0, 1.316958), nodes: lines("y = Acosh x")},
	"Atanh":                {x: vector(0.5, -1), y: vector(0.549306, -infinity), nodes: lines("y = Atanh x")},
	"Shrink":               {x: vector(-2, -1.5, 0, 1.5, 3), y: vector(-1, 0, 0, 0, 2), nodes: nodes(node("y = Shrink x", floatAttr("lambd", 1.5), floatAttr("bias", 1)))},
	"Shrink of integers":   {x: int32s(-3, 0, 1<<24+2), y: int32s(-2, 0, 1<<24+1), nodes: nodes(node("y = Shrink x", floatAttr("bias", 0.5)))},
	"EyeLike":              {x: ramp(2, 3), y: shaped(int32s(0, 1, 0, 0, 0, 1), 2, 3), nodes: nodes(node("y = EyeLike x", intAttr("k", 1), intAttr("dtype", 6)))},
	"LpPool":               {x: floats(dims{1, 1, 3}, 3, -4, 0), y: floats(dims{1, 1, 3}, 3, 5, 4), nodes: nodes(node("y = LpPool x", intsAttr("kernel_shape", 2), intsAttr("pads", 1, 0)))},
	"LpPool that overhangs": {opset: 18, x: floats(dims{1, 1, 1, 3}, 3, -4, -5), y: floats(dims{1, 1, 1, 2}, 7, 5),
		nodes: nodes(node("y = LpPool x", intsAttr("kernel_shape", 1, 2), intsAttr("strides", 1, 2), intAttr("ceil_mode", 1), intAttr("p", 1)))},
	"GlobalLpPool":              {x: floats(dims{1, 2, 3}, 3, -4, 5, 0, 0, 0), y: floats(dims{1, 2, 1}, 6, 0), nodes: nodes(node("y = GlobalLpPool x", intAttr("p", 3)))},
	"MeanVarianceNormalization": {x: floats(dims{1, 2, 1, 2}, 1, 5, 7, 7), y: floats(dims{1, 2, 1, 2}, -1, 1, 0, 0), nodes: lines("y = MeanVarianceNormalization x")},
	"Cos, Tan and Atan":         {x: vector(0.5), y: vector(0.877583), nodes: lines("t = Tan x", "a = Atan t", "y = Cos a")},
	"OneHot":                    {x: int64s(-1, 0, 2), y: floats(dims{3, 2}, 5, 7, 7, 5, 5, 5), initializers: tensors{"d": scalar[int64](2), "v": vector(5, 7)}, nodes: lines("y = OneHot x d v")},
	"Hardmax":                   {x: vector(1, 3, 3), y: vector(0, 1, 0), nodes: lines("y = Hardmax x")},
	"IsInf":                     {x: vector(-infinity, 1, infinity), y: graph.TensorOf([]bool{true, false, false}, 3), nodes: nodes(node("y = IsInf x", intAttr("detect_positive", 0)))},

	// With weights of 1 and ReLU, each step adds the input to the state.
	"bidirectional RNN": {x: floats(dims{2, 1, 1}, 1, 2), y: floats(dims{2, 2, 1, 1}, 1, 3, 3, 2), initializers: tensors{"w": floats(dims{2, 1, 1}, 1, 1)},
		nodes: nodes(node("y = RNN x w w", stringAttr("direction", "bidirectional"), message{}.string(1, "activations").string(9, "Relu").string(9, "Relu")))},
	// Gates of 1/2 give c = tanh(1)/2, and then h = tanh(c)/2.
	"LSTM": {x: floats(dims{1, 1, 1}, 1), y: floats(dims{1, 1, 1}, 0.1817), initializers: tensors{"w": floats(dims{1, 4, 1}, 0, 0, 0, 1)}, nodes: lines("all y = LSTM x w w")},
	// Gates of 1/2 and a state of 1 give (tanh(1 + (1 + 2)/2) + 1)/2.
	"GRU": {x: floats(dims{1, 1, 1}, 1), y: floats(dims{1, 1, 1}, 0.993307), initializers: tensors{"w": floats(dims{1, 3, 1}, 0, 0, 1), "b": floats(dims{1, 6}, 0, 0, 0, 0, 0, 2)},
		nodes: nodes(node("all y = GRU x w w b _ x", intAttr("linear_before_reset", 1)))},

	"Conv by another node's weights":          {x: floats(dims{1, 1, 2}, 1, 2), y: floats(dims{1, 1, 3}, 2, 5, 2), nodes: nodes(node("y = Conv x x", intsAttr("pads", 1, 1)))},
	"ConvTranspose by another node's weights": {x: floats(dims{1, 1, 2}, 1, 2), y: floats(dims{1, 1, 4}, 1, 2, 2, 4), nodes: nodes(node("y = ConvTranspose x x", intsAttr("strides", 2)))},

	// The scale is 1 and the zero point 55.
	"MatMulInteger": {x: floats(dims{1, 2}, -55, 200), y: shaped(int32s(-55*2+200*4), 1, 1), initializers: tensors{"w": graph.TensorOf([]uint8{3, 5}, 2, 1), "wz": scalar[uint8](1)},
		nodes: lines("q s z = DynamicQuantizeLinear x", "y = MatMulInteger q w z wz")},
	"padded ConvInteger": {x: floats(dims{1, 1, 2}, -55, 200), y: shaped(int32s(-55*5, -55*3+200*5, 200*3), 1, 1, 3), initializers: tensors{"w": graph.TensorOf([]int8{3, 5}, 1, 1, 2)},
		nodes: nodes(node("q s z = DynamicQuantizeLinear x"), node("y = ConvInteger q w z", intsAttr("pads", 1, 1)))},
	"MatMulInteger beyond float32": {x: graph.TensorOf(slices.Repeat([]uint8{255}, 259), 1, 259), y: shaped(int32s(259*255*255), 1, 1),
		initializers: tensors{"w": graph.TensorOf(slices.Repeat([]uint8{255}, 259), 259, 1)}, nodes: lines("y = MatMulInteger x w")},
	"QLinearSoftmax": {x: graph.TensorOf([]uint8{7, 7}, 2), y: graph.TensorOf([]uint8{102, 102}, 2), initializers: levels,
		nodes: nodes(node("y = com.microsoft.QLinearSoftmax x xs xz ys yz", intAttr("opset", 13)))},
	"16-bit quantization": {opset: 21, x: vector(1000.2, 1e6), y: vector(1000, 16383.5), initializers: levels,
		nodes: nodes(node("q = QuantizeLinear x xs", intAttr("output_dtype", 5)), node("y = DequantizeLinear q xs"))},
	"blocked int4 weights": {opset: 21, x: vector(1, 1, 1), y: vector(-1, 7, -80), initializers: tensors{"s": vector(1, 10)}, nodes: nodes(
		node("w = Constant", message{}.string(1, "value").bytes(5, emptyTensor("", 22, 3).bytes(9, []byte{0x7f, 0x08}))),
		node("d = DequantizeLinear w s", axis0, intAttr("block_size", 2)), node("y = Mul x d"))},
	"MatMulNBits": {x: floats(dims{1, 2}, 1, 10), y: floats(dims{1, 1}, (1-80)*0.5), initializers: tensors{"w": graph.TensorOf([]uint8{0x09}, 1, 1, 1), "s": vector(0.5)},
		nodes: nodes(node("y = com.microsoft.MatMulNBits x w s", intAttr("K", 2), intAttr("N", 1), intAttr("block_size", 2)))},

	"Cast wraps":            {x: int32s(200, -129, 65537), y: int32s(-56, 127, 1), nodes: nodes(node("n = Cast x", intAttr("to", 3)), node("y = Cast n", intAttr("to", 6)))},
	"int16 wraps":           {x: int32s(20000), y: graph.TensorOf([]int16{-25536}, 1), nodes: nodes(node("n = Cast x", intAttr("to", 5)), node("y = Add n n"))},
	"Cast to float16":       {x: vector(2049, 1e5), y: vector(2048, infinity), nodes: nodes(node("h = Cast x", intAttr("to", 10)), node("y = Cast h", toFloat))},
	"CastLike to bfloat16":  {x: vector(257, 259), y: vector(256, 260), nodes: nodes(node("h = Cast x", intAttr("to", 16)), node("y = CastLike x h"))},
	"Mod of large integers": {x: int64s(1<<62+1, -7), y: int64s(1, 3), initializers: tensors{"d": int64s(2, 5)}, nodes: lines("y = Mod x d")},
	"fmod of large floats":  {x: vector(1e20, 5), y: vector(2, 5), initializers: tensors{"d": vector(3, infinity)}, nodes: nodes(node("y = Mod x d", intAttr("fmod", 1)))},
	"Pow of integers":       {x: int32s(3), y: int32s(1162261467), initializers: tensors{"p": int64s(19)}, nodes: lines("y = Pow x p")},
	"Pad of integers":       {x: int32s(1), y: int32s(123456789, 1), initializers: tensors{"p": int64s(1, 0), "v": scalar[int32](123456789)}, nodes: lines("y = Pad x p v")},
	"doubles are folded as doubles": {x: ramp(100), y: int64s(53), nodes: nodes(node("s = Shape x"), node("d = Cast s", intAttr("to", 11)), node("f = Constant", doubleAttr(0.53)),
		node("r = Identity f"), node("m = Mul d r"), node("w = Floor m"), node("y = Cast w", intAttr("to", 7)))},
	"ReduceLogSumExp of infinities": {x: floats(dims{2, 2}, -infinity, -infinity, infinity, 1), y: floats(dims{2, 1}, -infinity, infinity), nodes: nodes(node("y = ReduceLogSumExp x", intsAttr("axes", 1)))},
	"Sign of NaN":                   {x: vector(infinity-infinity, -2), y: graph.TensorOf([]bool{true, false}, 2), nodes: lines("s = Sign x", "y = IsNaN s")},
	"Celu with a negative alpha":    {x: vector(-1, 2), y: vector(1-math.E, 2), nodes: nodes(node("y = Celu x", floatAttr("alpha", -1)))},
	"SpaceToDepth by columns":       {x: ramp(1, 2, 2, 2), y: ramp(1, 8, 1, 1), nodes: nodes(node("y = SpaceToDepth x", intAttr("blocksize", 2), stringAttr("mode", "CRD")))},
	"If on a shape": {x: ramp(1, 2), y: vector(0, 1), initializers: tensors{"two": scalar[int64](2)}, kinds: "Reshape", nodes: nodes(node("n = Size x"), node("c = Equal n two"),
		node("y = If c", branch("then_branch", "r", node("r = Squeeze x")), branch("else_branch", "x")))},
}

func init() { maps.Copy(operatorCases, compiledCases) }

// compile plans a graph for this machine, and fails the test if the reference evaluator would run any of it.
func compile(t *testing.T, g *graph.Graph) *dispatch.Program {
	t.Helper()
	machine, err := dispatch.Host(graph.CPU, "")
	check(t, err)
	plan, err := gopt.Optimize(g, must(gopt.NewContext(machine.Target)), gopt.Options{Costs: must(profiles.Analytic(machine))})
	check(t, err)
	for _, n := range plan.Graph.Nodes {
		if n.Plan.Kernel == profiles.Reference {
			t.Errorf("%q (%s) has no kernel", n.Name, n.Op.Kind())
		}
	}
	p, err := dispatch.Compile(t.Context(), plan.Graph, dispatch.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, p.Close()) })
	return p
}

// run gives a program's first output.
func run(t *testing.T, p *dispatch.Program, inputs ...*graph.Tensor) (*graph.Tensor, error) {
	out := []*graph.Tensor{graph.NewTensor(p.Graph().Outputs[0].Value.Type)}
	return out[0], p.Run(t.Context(), inputs, out)
}

func TestOperatorsOnTheKernels(t *testing.T) {
	folder := t.TempDir()
	for name, c := range compiledCases {
		t.Run(name, func(t *testing.T) {
			got := must(run(t, compile(t, must(build(c.file(), Options{}))), c.x))
			if wantTensor(t, got, c.y); !got.DType.IsFloat() && !slices.Equal(got.Data, c.y.Data) {
				t.Errorf("got %v, want exactly %v", got.Float64s(), c.y.Float64s())
			}
			path := filepath.Join(folder, "exported.onnx")
			check(t, SaveONNX(path, must(build(c.file(), Options{}))))
			wantTensor(t, must(must(load(path)).Eval(t.Context(), tensors{"x": c.x}, nil))["y"], c.y)
		})
	}
}

func TestDynamicQuantizationRunsOnIntegerKernels(t *testing.T) {
	for _, name := range []string{"MatMulInteger", "padded ConvInteger"} {
		g := must(build(compiledCases[name].file(), Options{}))
		if !slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { return n.Op.Kind() == "ConvBias" && n.Inputs[0].DType == formats.Uint8 }) {
			t.Errorf("%s became %s", name, kinds(g))
		}
	}
}

func TestFunctionsAreInlined(t *testing.T) {
	reference := func(name, to string) message { return message{}.string(1, name).string(21, to) }
	function := func(name string, nodes ...[]byte) message {
		return message{}.string(1, name).string(10, "local").string(4, "x").string(4, "low").string(5, "y").bytes(7, nodes...)
	}
	leaky := function("leaky", node("t = LeakyRelu x", reference("alpha", "slope")), node("y = Clip t low")).bytes(11, floatAttr("slope", 0.5))
	twice := function("twice", node("t = local.leaky x", reference("slope", "first")), node("y = local.leaky t low"))
	file := func(functions ...[]byte) []byte {
		return message(onnxFile(17, floatModel(dims{2}, tensors{"bound": scalar[float32](-3)},
			node("t = local.twice x bound", floatAttr("first", 0.25)), node("y = local.twice t")))).bytes(25, functions...)
	}
	out := must(must(build(file(leaky, twice), Options{})).Eval(t.Context(), tensors{"x": vector(-8, -80)}, nil))
	wantTensor(t, out["y"], vector(-0.25, -0.75))

	_, err := build(file(function("twice", node("y = local.twice x"))), Options{})
	wantError(t, err, "a function may call itself")
}

func TestNodesShareATransposedWeight(t *testing.T) {
	body := message{}.bytes(11, valueInfo("x", formats.Float32, 2, 64)).bytes(12, valueInfo("y", formats.Float32, 2, 64))
	body = body.bytes(5, rawTensor("w", ramp(64, 64))).bytes(1, node("h = Gemm x w")).bytes(1, node("y = Gemm h w"))
	var weights []*byte
	for _, n := range must(build(onnxFile(17, body), Options{})).Nodes {
		if conv, ok := n.Op.(opr.Convolver); ok {
			weights = append(weights, &conv.Common().Weight.Data[0])
		}
	}
	if len(weights) != 2 || weights[0] != weights[1] {
		t.Errorf("the weights lie at %v, want two at one address", weights)
	}
}
