package model

import (
	"cmp"
	"math"
	"path/filepath"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

// operatorCase takes x to y. Its results were worked out from ONNX's specification.
type operatorCase struct {
	opset        int // 17 unless given
	x, y         *graph.Tensor
	initializers tensors
	nodes        [][]byte
	// kinds, if given, lists the operators that it must become.
	kinds string
}

func (c operatorCase) file() []byte {
	return onnxFile(cmp.Or(c.opset, 17), onnxGraph(c.x.Type, c.y.DType, c.initializers, c.nodes...))
}

func nodes(all ...[]byte) [][]byte { return all }

func lines(all ...string) (nodes [][]byte) {
	for _, line := range all {
		nodes = append(nodes, node(line))
	}
	return nodes
}

type dims = []int

var (
	signed = vector(-2, 0, 3)
	levels = tensors{
		"xs": scalar[float32](0.5), "xz": scalar[uint8](10), "ys": scalar[float32](0.25), "yz": scalar[uint8](100),
		"w": graph.TensorOf([]int8{2, -3}, 2, 1, 1, 1), "wf": floats(dims{2, 1, 1, 1}, 1.1, -0.7), "m": graph.TensorOf([]int8{2, -3, 0, 0}, 2, 2),
		"ws": vector(0.5, 0.25), "wz": graph.TensorOf([]int8{0, 0}, 2), "b": graph.TensorOf([]int32{4, 8}, 2), "bs": vector(0.25, 0.125), "bf": vector(1, 1),
	}
	// These stand for 1 and 2, which the weights 1 and -0.75 and a bias of 1 take to 2, 3, 0.25 and -0.5.
	levelsIn  = graph.TensorOf([]uint8{12, 14}, 1, 1, 1, 2)
	levelsOut = graph.TensorOf([]uint8{108, 112, 101, 98}, 1, 2, 1, 2)
	axis0     = intAttr("axis", 0)
)

var operatorCases = map[string]operatorCase{
	"Relu6":                {x: vector(-1, 3, 9), y: vector(0, 3, 6), initializers: tensors{"lo": scalar[float32](0), "hi": scalar[float32](6)}, nodes: lines("y = Clip x lo hi"), kinds: "Elemwise"},
	"Clip by attribute":    {opset: 9, x: signed, y: vector(-2, 0, 1), nodes: nodes(node("y = Clip x", floatAttr("max", 1)))},
	"Clip by a value":      {x: signed, y: vector(2, 2, 3), nodes: lines("m = ReduceMin x", "lo = Neg m", "y = Clip x lo")},
	"HardSigmoid":          {x: signed, y: vector(0.1, 0.5, 1), nodes: lines("y = HardSigmoid x")},
	"LeakyRelu":            {x: signed, y: vector(-0.02, 0, 3), nodes: lines("y = LeakyRelu x")},
	"Elu":                  {x: signed, y: vector(-0.864665, 0, 3), nodes: lines("y = Elu x")},
	"Selu":                 {x: signed, y: vector(-1.520167, 0, 3.152103), nodes: lines("y = Selu x")},
	"Celu":                 {x: signed, y: vector(-1.264241, 0, 3), nodes: nodes(node("y = Celu x", floatAttr("alpha", 2)))},
	"Gelu":                 {x: signed, y: vector(-0.0455, 0, 2.99595), nodes: lines("y = Gelu x")},
	"Swish":                {x: signed, y: vector(-0.238406, 0, 2.857722), nodes: lines("y = Swish x")},
	"Softsign":             {x: signed, y: vector(-2.0/3, 0, 0.75), nodes: lines("y = Softsign x")},
	"Reciprocal":           {x: vector(2, -4), y: vector(0.5, -0.25), nodes: lines("y = Reciprocal x"), kinds: "Elemwise"},
	"Sign":                 {x: signed, y: vector(-1, 0, 1), nodes: lines("y = Sign x")},
	"ThresholdedRelu":      {x: vector(1, 1.5), y: vector(0, 1.5), nodes: lines("y = ThresholdedRelu x")},
	"PRelu by channel":     {opset: 6, x: floats(dims{1, 2, 2}, -1, -1, -1, -1), y: floats(dims{1, 2, 2}, -2, -2, -3, -3), initializers: tensors{"s": vector(2, 3)}, nodes: lines("y = PRelu x s")},
	"PRelu by column":      {x: floats(dims{1, 2, 2}, -1, -1, -1, -1), y: floats(dims{1, 2, 2}, -2, -3, -2, -3), initializers: tensors{"s": vector(2, 3)}, nodes: lines("y = PRelu x s")},
	"constant on the left": {x: signed, y: vector(3, 1, -2), initializers: tensors{"c": vector(1)}, nodes: lines("y = Sub c x"), kinds: "Elemwise"},
	"old broadcast":        {opset: 6, x: ramp(2, 2), y: floats(dims{2, 2}, 10, 11, 22, 23), initializers: tensors{"c": vector(10, 20)}, nodes: nodes(node("y = Add x c", intAttr("broadcast", 1), axis0))},
	"Mean":                 {x: signed, y: vector(0, 1, 2.5), initializers: tensors{"c": vector(2)}, nodes: lines("y = Mean x c")},
	"Pow of an integer":    {x: signed, y: vector(4, 0, 9), initializers: tensors{"c": int64s(2)}, nodes: lines("y = Pow x c")},
	"Mod":                  {x: int64s(-7, 7), y: int64s(2, 1), initializers: tensors{"c": int64s(3)}, nodes: lines("y = Mod x c")},
	"Cast":                 {x: vector(-1.7, 2.9), y: int64s(-1, 2), nodes: nodes(node("y = Cast x", intAttr("to", 7)))},
	"logic": {x: signed, y: graph.TensorOf([]bool{false, true, false}, 3), initializers: tensors{"c": vector(0)},
		nodes: lines("a = GreaterOrEqual x c", "b = Greater x c", "n = Not b", "i = And a n", "nan = IsNaN x", "o = Or i nan", "y = Xor o nan")},

	"shape arithmetic": {x: ramp(2, 3, 2), y: ramp(2, 6), initializers: tensors{"zero": scalar[int64](0), "axes": int64s(0)}, kinds: "Reshape", nodes: nodes(
		node("s = Shape x"), node("n = Gather s zero"), node("v = Unsqueeze n axes"), node("rest = Constant", intsAttr("value_ints", -1)),
		node("shape = Concat v rest", axis0), node("y = Reshape x shape"))},
	"Range and Size": {x: signed, y: vector(-2, 1, 5), initializers: tensors{"zero": scalar[int64](0)}, kinds: "Elemwise", nodes: nodes(
		node("n = Size x"), node("one = Constant", intAttr("value_int", 1)), node("r = Range zero n one"), node("f = CastLike r x"), node("y = Add x f"))},
	"constant output": {x: signed, y: vector(7, 7, 7), kinds: "Constant", nodes: nodes(node("s = Shape x"), node("y = ConstantOfShape s", tensorAttr("value", vector(7))))},
	"input as output": {x: signed, y: signed, nodes: lines("d mask = Dropout x", "y = Identity d")},
	"unsorted nodes":  {x: signed, y: vector(0, 0, -3), nodes: lines("y = Neg r", "unused = NonZero x", "r = Relu x")},
	"Squeeze":         {x: ramp(1, 2, 1, 2), y: ramp(1, 4), nodes: nodes(node("s = Squeeze x"), node("y = Flatten s", axis0))},
	"DepthToSpace":    {x: ramp(1, 8, 1, 1), y: floats(dims{1, 2, 2, 2}, 0, 2, 4, 6, 1, 3, 5, 7), nodes: nodes(node("y = DepthToSpace x", intAttr("blocksize", 2)))},
	"SpaceToDepth":    {x: ramp(1, 2, 2, 2), y: floats(dims{1, 8, 1, 1}, 0, 4, 1, 5, 2, 6, 3, 7), nodes: nodes(node("y = SpaceToDepth x", intAttr("blocksize", 2)))},
	"Transpose":       {x: ramp(2, 2), y: floats(dims{2, 2}, 0, 2, 1, 3), nodes: lines("y = Transpose x")},
	"Slice backward":  {x: ramp(5), y: vector(4, 2, 0), initializers: tensors{"s": int64s(math.MaxInt64), "e": int64s(math.MinInt64), "st": int64s(-2)}, nodes: lines("y = Slice x s e _ st")},
	"Slice of opset 9": {opset: 9, x: ramp(2, 3), y: floats(dims{2, 2}, 1, 2, 4, 5),
		nodes: nodes(node("y = Slice x", intsAttr("starts", -2), intsAttr("ends", 99), intsAttr("axes", 1)))},
	"uneven Split":    {opset: 18, x: ramp(5), y: vector(3, 4, 0, 1, 2), nodes: nodes(node("a b = Split x"), node("y = Concat b a", axis0))},
	"Gather":          {x: ramp(2, 3), y: vector(2, 5), initializers: tensors{"i": scalar[int64](-1)}, nodes: nodes(node("y = Gather x i", intAttr("axis", 1)))},
	"Gather by input": {x: graph.TensorOf([]int64{2, 0}, 1, 2), y: floats(dims{1, 2}, 3, -2), initializers: tensors{"c": signed}, nodes: lines("y = Gather c x")},
	"Tile":            {x: ramp(1, 2), y: floats(dims{2, 4}, 0, 1, 0, 1, 0, 1, 0, 1), initializers: tensors{"r": int64s(2, 2)}, nodes: lines("y = Tile x r"), kinds: "Gather Broadcast"},
	"Expand":          {x: ramp(2), y: floats(dims{2, 2}, 0, 1, 0, 1), initializers: tensors{"s": int64s(2, 1)}, nodes: lines("y = Expand x s")},
	"Pad reflect":     {x: ramp(3), y: vector(2, 1, 0, 1), initializers: tensors{"p": int64s(2, -1)}, nodes: nodes(node("a = Pad x p2", stringAttr("mode", "reflect")), node("p2 = Relu p"), node("neg = Sub p p2"), node("y = Pad a neg"))},

	"Conv 1-D": {x: ramp(1, 1, 4), y: floats(dims{1, 1, 4}, 1, 11, 22, 33), initializers: tensors{"w": floats(dims{1, 1, 2}, 1, 10), "b": vector(1)},
		nodes: nodes(node("y = Conv x w b", stringAttr("auto_pad", "SAME_LOWER"))), kinds: "Reshape ConvBias Reshape"},
	"Depthwise": {x: floats(dims{1, 2, 1, 1}, 1, 2), y: floats(dims{1, 4, 1, 1}, 0, 1, 4, 6), initializers: tensors{"w": ramp(4, 1, 1, 1)},
		nodes: nodes(node("y = Conv x w", intAttr("group", 2))), kinds: "Depthwise"},
	"ConvTranspose": {x: floats(dims{1, 1, 2}, 1, 10), y: floats(dims{1, 1, 4}, 2, 13, 20, 30), initializers: tensors{"w": floats(dims{1, 1, 3}, 1, 2, 3)},
		nodes: nodes(node("y = ConvTranspose x w", intsAttr("strides", 2), intsAttr("output_shape", 4)))},
	"Gemm": {x: floats(dims{1, 2}, 1, 2), y: floats(dims{1, 2}, 12, 28), initializers: tensors{"w": ramp(2, 2), "b": vector(10, 20)},
		nodes: nodes(node("y = Gemm x w b", intAttr("transB", 1))), kinds: "Reshape ConvBias Reshape"},
	"Gemm scaled": {x: floats(dims{2, 1}, 1, 2), y: floats(dims{1, 2}, 13, 24), initializers: tensors{"w": ramp(2, 2), "b": vector(10, 20)},
		nodes: nodes(node("y = Gemm x w b", intAttr("transA", 1), floatAttr("alpha", 2), floatAttr("beta", 0.5)))},
	"Gemm of many rows": {x: ramp(100, 1), y: ramp(100, 1), initializers: tensors{"w": floats(dims{1, 1}, 1)}, nodes: lines("y = Gemm x w"), kinds: "Reshape Transpose ConvBias Transpose Reshape"},
	"Gemm of values":    {x: ramp(2, 2), y: floats(dims{2, 2}, 1, 3, 3, 13), nodes: nodes(node("y = Gemm x x", intAttr("transB", 1))), kinds: "Transpose MatMul"},
	"MatMul of vectors": {x: signed, y: scalar[float32](13), nodes: lines("y = MatMul x x")},
	"MaxPool ceil":      {x: ramp(1, 1, 5), y: floats(dims{1, 1, 3}, 1, 3, 4), nodes: nodes(node("y = MaxPool x", intsAttr("kernel_shape", 2), intsAttr("strides", 2), intAttr("ceil_mode", 1)))},
	"AveragePool": {x: ramp(1, 1, 1, 3), y: floats(dims{1, 1, 1, 3}, 0.5, 1.5, 1),
		nodes: nodes(node("y = AveragePool x", intsAttr("kernel_shape", 1, 2), intsAttr("pads", 0, 0, 0, 1), intAttr("count_include_pad", 1)))},
	"MaxPool of bytes":  {x: levelsIn, y: graph.TensorOf([]uint8{14}, 1, 1, 1, 1), nodes: nodes(node("y = MaxPool x", intsAttr("kernel_shape", 1, 2)))},
	"GlobalAveragePool": {x: ramp(1, 2, 3), y: floats(dims{1, 2, 1}, 1, 4), nodes: lines("y = GlobalAveragePool x")},
	"Upsample":          {opset: 9, x: ramp(2), y: vector(0, 0.5, 1, 1), initializers: tensors{"s": vector(2)}, nodes: nodes(node("y = Upsample x s", stringAttr("mode", "linear")))},
	"Resize by sizes":   {x: ramp(2), y: vector(0, 0.25, 0.75, 1), initializers: tensors{"none": vector(), "s": int64s(4)}, nodes: nodes(node("y = Resize x none none s", stringAttr("mode", "linear")))},
	"Resize by factor":  {x: ramp(4), y: vector(1.0/3, 2), initializers: tensors{"s": vector(0.6)}, nodes: nodes(node("y = Resize x _ s", stringAttr("mode", "linear")))},
	"Resize to fit":     {opset: 18, x: ramp(1, 2), y: floats(dims{2, 4}, 0, 0, 1, 1, 0, 0, 1, 1), initializers: tensors{"s": int64s(4, 4)}, nodes: nodes(node("y = Resize x _ _ s", stringAttr("keep_aspect_ratio_policy", "not_larger")))},

	"ReduceMean":      {x: ramp(2, 2), y: vector(0.5, 2.5), nodes: nodes(node("y = ReduceMean x", intsAttr("axes", -1), intAttr("keepdims", 0))), kinds: "Reduce Reshape"},
	"Reduce nothing":  {x: signed, y: signed, nodes: nodes(node("y = ReduceSum x", intAttr("noop_with_empty_axes", 1)))},
	"ReduceL2":        {x: vector(3, -4), y: vector(5), nodes: lines("y = ReduceL2 x")},
	"ReduceLogSumExp": {x: vector(1000, 1000), y: vector(1000.693), nodes: lines("y = ReduceLogSumExp x")},
	"ArgMax":          {x: vector(3, 1, 3), y: int64s(2), nodes: nodes(node("y = ArgMax x", intAttr("select_last_index", 1)))},
	"Softmax":         {x: floats(dims{1, 2, 2}, 1, 1, 1, 1), y: floats(dims{1, 2, 2}, 0.5, 0.5, 0.5, 0.5), nodes: lines("y = Softmax x")},
	"old Softmax":     {opset: 11, x: floats(dims{1, 2, 2}, 1, 1, 1, 1), y: floats(dims{1, 2, 2}, 0.25, 0.25, 0.25, 0.25), nodes: lines("y = Softmax x")},
	"BatchNormalization": {x: ramp(1, 2, 1), y: floats(dims{1, 2, 1}, 9, 19), kinds: "Elemwise", nodes: lines("y = BatchNormalization x s b m v"),
		initializers: tensors{"s": vector(2, 3), "b": vector(10, 20), "m": vector(1, 2), "v": vector(4, 9)}},
	"InstanceNormalization": {x: ramp(1, 2, 2), y: floats(dims{1, 2, 2}, 0, 4, 0, 6), initializers: tensors{"s": vector(2, 3)}, nodes: nodes(node("y = InstanceNormalization x s s", floatAttr("epsilon", 0)))},
	"GroupNormalization":    {opset: 21, x: ramp(1, 2, 1), y: floats(dims{1, 2, 1}, 0, 6), initializers: tensors{"s": vector(2, 3)}, nodes: nodes(node("y = GroupNormalization x s s", intAttr("num_groups", 1), floatAttr("epsilon", 0)))},
	"LayerNormalization":    {x: ramp(2, 2), y: floats(dims{2, 2}, -2, 3, -2, 3), initializers: tensors{"s": vector(2, 3)}, nodes: lines("y = LayerNormalization x s")},
	"RMSNormalization":      {x: vector(1, 7), y: vector(0.4, 2.8), initializers: tensors{"s": vector(2)}, nodes: lines("y = RMSNormalization x s")},
	"LpNormalization":       {x: floats(dims{2, 2}, 1, -3, 0, 0), y: floats(dims{2, 2}, 0.25, -0.75, 0, 0), nodes: nodes(node("y = LpNormalization x", intAttr("p", 1)))},
	"LRN": {x: floats(dims{1, 3, 1}, 1, 2, 3), y: floats(dims{1, 3, 1}, 1.0/6, 2.0/14, 3.0/10),
		nodes: nodes(node("y = LRN x", intAttr("size", 2), floatAttr("alpha", 2), floatAttr("beta", 1)))},

	"float16": {x: graph.TensorOf([]uint16{0x3c00}, 1), y: graph.TensorOf([]uint16{0x4200}, 1), initializers: tensors{"two": graph.TensorOf([]uint16{0x4000}, 1)},
		nodes: lines("y = Add x two"), kinds: "TypeCvt Elemwise TypeCvt"},
	"QuantizeLinear":    {x: vector(0.25, 0.75, -99), y: graph.TensorOf([]uint8{10, 12, 0}, 3), initializers: levels, nodes: lines("y = QuantizeLinear x xs xz"), kinds: "TypeCvt"},
	"quantized by axis": {x: vector(1.1, -0.7), y: vector(1, -0.75), initializers: levels, nodes: nodes(node("q = QuantizeLinear x ws wz", axis0), node("y = DequantizeLinear q ws wz", axis0))},
	"integers between": {x: vector(1), y: vector(12, 3), initializers: tensors{"xs": levels["xs"], "xz": levels["xz"], "p": int64s(0, 1), "three": scalar[uint8](3)},
		nodes: nodes(node("q = QuantizeLinear x xs xz"), node("r = Pad q p three"), node("y = Cast r", intAttr("to", 1)))},
	"QDQ Conv": {x: levelsIn, y: levelsOut, initializers: levels, kinds: "ConvBias TypeCvt", nodes: nodes(
		node("a = DequantizeLinear x xs xz"), node("k = DequantizeLinear w ws wz", axis0), node("c = DequantizeLinear b bs", axis0),
		node("z = Conv a k c"), node("y = QuantizeLinear z ys yz"))},
	"QDQ Conv of float weights": {x: levelsIn, y: levelsOut, initializers: levels, kinds: "ConvBias TypeCvt", nodes: nodes(
		node("a = DequantizeLinear x xs xz"), node("q = QuantizeLinear wf ws wz", axis0), node("k = DequantizeLinear q ws wz", axis0),
		node("z = Conv a k bf"), node("y = QuantizeLinear z ys yz"))},
	"QLinearConv": {x: levelsIn, y: levelsOut, initializers: levels, nodes: lines("y = QLinearConv x xs xz w ws wz ys yz b"), kinds: "ConvBias"},
	"QLinearMatMul": {x: graph.TensorOf([]uint8{12, 14}, 1, 2), y: graph.TensorOf([]uint8{104, 97}, 1, 2), initializers: levels,
		nodes: lines("y = QLinearMatMul x xs xz m ws wz ys yz"), kinds: "Reshape ConvBias Reshape"},
	"QGemm": {x: graph.TensorOf([]uint8{12, 14}, 1, 2), y: floats(dims{1, 2}, 2, 0.25), initializers: levels, nodes: lines("y = com.microsoft.QGemm x xs xz m ws wz b")},
	"QLinearAdd and Concat": {x: graph.TensorOf([]uint8{12}, 1), y: graph.TensorOf([]uint8{104, 108}, 2), initializers: levels,
		nodes: nodes(node("s = com.microsoft.QLinearAdd x xs xz x xs xz ys yz"), node("y = com.microsoft.QLinearConcat ys yz x xs xz s ys yz", axis0))},
}

func TestONNXOperators(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved.yaml")
	for name, c := range operatorCases {
		t.Run(name, func(t *testing.T) {
			g, err := build(c.file(), Options{})
			check(t, err)
			if c.kinds != "" && kinds(g) != c.kinds {
				t.Errorf("got operators %q, want %q", kinds(g), c.kinds)
			}
			out, err := g.Eval(t.Context(), tensors{"x": c.x}, nil)
			check(t, err)
			wantTensor(t, out["y"], c.y)
			wantRoundTrip(t, path, g)
		})
	}
}

// A bias that no int32 can hold must not wrap around.
func TestHugeBiasStaysFloat(t *testing.T) {
	initializers := tensors{"xs": levels["xs"], "xz": levels["xz"], "w": levels["w"], "ws": scalar[float32](1e-12), "bf": vector(1, 1)}
	file := onnxFile(17, onnxGraph(levelsIn.Type, formats.Float32, initializers, lines("a = DequantizeLinear x xs xz", "k = DequantizeLinear w ws", "y = Conv a k bf")...))
	out := must(must(build(file, Options{})).Eval(t.Context(), tensors{"x": levelsIn}, nil))
	wantTensor(t, out["y"], floats(dims{1, 2, 1, 2}, 1, 1, 1, 1))
}

// A float bias need not be a whole number of the product's steps, which are 0.25 and 0.125 here.
func TestFloatBiasKeepsItsRemainder(t *testing.T) {
	initializers := tensors{"xs": levels["xs"], "xz": levels["xz"], "w": levels["w"], "ws": levels["ws"], "wz": levels["wz"], "bf": vector(1.1, 1)}
	file := onnxFile(17, onnxGraph(levelsIn.Type, formats.Float32, initializers,
		node("a = DequantizeLinear x xs xz"), node("k = DequantizeLinear w ws wz", axis0), node("y = Conv a k bf")))
	out := must(must(build(file, Options{})).Eval(t.Context(), tensors{"x": levelsIn}, nil))
	wantTensor(t, out["y"], floats(dims{1, 2, 1, 2}, 2.1, 3.1, 0.25, -0.5))
}
