package model

import (
	"bytes"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/safetensors"
)

func vectorOf[T graph.Element](values ...T) *graph.Tensor { return graph.TensorOf(values, len(values)) }

func castTo(d formats.DType) message { return intAttr("to", int(onnxpb.TypeOf(d))) }

const (
	// epoch is a time in seconds, which float32 rounds to a multiple of 128.
	epoch = 1700000000.0
	// top is the least uint64 that no int64 holds.
	top = uint64(1) << 63
)

var times = shaped(vectorOf(epoch+1, epoch+2, epoch+4, epoch+8), 1, 1, 2, 2)

// typedCases have answers that any other element type would get wrong, and are held to every bit of them.
var typedCases = map[string]operatorCase{
	"float64 difference": {x: vectorOf(epoch + 1), y: vectorOf(1.0), initializers: tensors{"c": scalar(epoch)}, nodes: lines("y = Sub x c")},
	"float64 functions":  {x: vectorOf(-epoch - 1.5), y: vectorOf(epoch + 1), nodes: lines("a = Abs x", "r = Relu a", "y = Floor r")},
	"float64 Clip": {x: vectorOf(epoch, epoch+9), y: vectorOf(epoch+1, epoch+2), initializers: tensors{"low": scalar(epoch + 1), "high": scalar(epoch + 2)},
		nodes: lines("y = Clip x low high")},
	"float64 Less":       {x: vectorOf(epoch, epoch+1), y: vectorOf(true, false), initializers: tensors{"c": scalar(epoch + 1)}, nodes: lines("y = Less x c")},
	"float64 reductions": {x: times, y: shaped(vectorOf(4.25), 1, 1, 1, 1), nodes: lines("a = ReduceMax x", "b = ReduceMean x", "y = Sub a b")},
	"float64 ArgMax":     {x: vectorOf(epoch, epoch+1, epoch), y: int64s(1), nodes: lines("y = ArgMax x")},
	"float64 CumSum":     {x: vectorOf(epoch, 1), y: vectorOf(epoch, epoch+1), initializers: tensors{"axis": scalar[int64](0)}, nodes: lines("y = CumSum x axis")},
	"float64 Gemm": {x: shaped(times, 2, 2), y: shaped(vectorOf(epoch+1, epoch+4), 2, 1), initializers: tensors{"w": shaped(vectorOf(-1.0, 1), 2, 1), "c": vectorOf(epoch)},
		nodes: lines("y = Gemm x w c")},
	"float64 Softmax": {x: vectorOf(1e12, 1e12+1000), y: vectorOf(0.0, 1), nodes: lines("y = Softmax x")},
	"float64 LayerNormalization": {x: vectorOf(epoch, epoch+2), y: vectorOf(-1.0, 1), initializers: tensors{"s": vectorOf(1.0, 1)},
		nodes: nodes(node("y = LayerNormalization x s", floatAttr("epsilon", 0)))},
	"float64 Conv": {x: times, y: shaped(vectorOf(1.5, 4.5), 1, 1, 2, 1), initializers: tensors{"w": shaped(vectorOf(-1.0, 1), 1, 1, 1, 2), "b": vectorOf(0.5)},
		nodes: lines("y = Conv x w b")},
	"float64 AveragePool": {x: times, y: shaped(vectorOf(epoch+1, epoch+1.5, epoch+4, epoch+6), 1, 1, 2, 2),
		nodes: nodes(node("y = AveragePool x", intsAttr("kernel_shape", 1, 2), intsAttr("pads", 0, 1, 0, 0)))},
	"float64 Resize": {x: vectorOf(epoch, epoch+4), y: vectorOf(epoch, epoch+1, epoch+3, epoch+4), initializers: tensors{"s": vector(2)},
		nodes: nodes(node("y = Resize x _ s", stringAttr("mode", "linear")))},
	"float64 GridSample": {x: times, y: shaped(vectorOf(epoch+3.75, epoch/2+1, 0), 1, 1, 1, 3), initializers: tensors{"g": shaped(vectorOf(0, 0, 1, -0.5, 3, 0), 1, 1, 3, 2)},
		nodes: lines("y = GridSample x g")},
	"float64 RNN": {x: shaped(vectorOf(epoch+1, 2), 2, 1, 1), y: shaped(vectorOf(epoch+1, epoch+3), 2, 1, 1, 1), initializers: tensors{"w": shaped(vectorOf(1.0), 1, 1, 1)},
		nodes: nodes(node("y = RNN x w w", message{}.string(1, "activations").string(9, "Relu")))},
	"float64 RoiAlign between views": {x: times, y: shaped(vectorOf(epoch+5, -epoch-5, epoch+5, -epoch-5), 2, 2, 1, 1),
		initializers: tensors{"boxes": shaped(vectorOf(0.0, 0, 1, 2, 0, 0, 1, 2), 2, 4), "i": int64s(0, 0), "one": int64s(1), "two": int64s(2), "last": int64s(3)},
		nodes:        nodes(node("s = Slice x one two last"), node("r = RoiAlign s boxes i"), node("n = Neg r"), node("y = Concat r n", axis1))},
	"float64 Pad":        {x: vectorOf(1.0), y: vectorOf(0.1, 1), initializers: tensors{"p": int64s(1, 0), "v": scalar(0.1)}, nodes: lines("y = Pad x p v")},
	"float64 to float16": {x: vectorOf(1 + 0x1p-11 + 0x1p-40), y: vector(1 + 0x1p-10), nodes: nodes(node("h = Cast x", castTo(formats.Float16)), node("y = Cast h", toFloat))},
	"float64 behind a cut": {x: vectorOf(0, epoch+1), y: shaped(vectorOf(epoch+1.125), 1, 1), initializers: tensors{"c": scalar(0.125)},
		nodes: lines("s = Add x c", "i = NonZero x", "y = Gather s i")},

	"int16 Neg":        {x: vectorOf[int16](math.MinInt16, 5), y: int32s(math.MinInt16, -5), nodes: nodes(node("n = Neg x"), node("y = Cast n", castTo(formats.Int32)))},
	"uint16 Sub":       {x: vectorOf[graph.Uint16](1), y: vectorOf[graph.Uint16](math.MaxUint16), initializers: tensors{"c": scalar[graph.Uint16](2)}, nodes: lines("y = Sub x c")},
	"uint32 ReduceSum": {x: vectorOf[uint32](math.MaxUint32, 3), y: vectorOf[uint32](2), nodes: lines("y = ReduceSum x")},
	"uint64 Less":      {x: vectorOf(top+1, 1), y: vectorOf(false, true), initializers: tensors{"c": scalar(top)}, nodes: lines("y = Less x c")},
	"uint64 Div and Mod": {x: vectorOf[uint64](math.MaxUint64), y: vectorOf[uint64](math.MaxUint64/10, 5), initializers: tensors{"c": scalar[uint64](10)},
		nodes: nodes(node("q = Div x c"), node("r = Mod x c"), node("y = Concat q r", axis0))},
	"uint64 TopK":       {x: vectorOf(top, 1, top+1), y: vectorOf(top+1, top), initializers: tensors{"k": int64s(2)}, nodes: lines("y i = TopK x k")},
	"uint64 ReduceMax":  {x: vectorOf(top, 1, top+1), y: vectorOf(top + 1), nodes: lines("y = ReduceMax x")},
	"int64 to uint64":   {x: int64s(-1), y: vectorOf[uint64](math.MaxUint64), nodes: nodes(node("y = Cast x", castTo(formats.Uint64)))},
	"uint64 to float32": {x: vectorOf(top + 1<<39 + 1), y: vector(0x1p63 + 0x1p40), nodes: nodes(node("y = Cast x", toFloat))},
	"int64 Pad":         {x: int64s(1), y: int64s(1<<53+1, 1), initializers: tensors{"p": int64s(1, 0), "v": scalar[int64](1<<53 + 1)}, nodes: lines("y = Pad x p v")},
	"int64 PRelu":       {x: int64s(-1<<60 - 1), y: int64s(-1<<61 - 2), initializers: tensors{"s": int64s(2)}, nodes: lines("y = PRelu x s")},
	"int64 Range": {x: int64s(0), y: int64s(math.MaxInt64, -1), nodes: lines("r = Range from to by", "y = Add r x"),
		initializers: tensors{"from": scalar[int64](math.MaxInt64), "to": scalar[int64](math.MinInt64), "by": scalar[int64](math.MinInt64)}},
	"int32 Resize": {x: int32s(1<<30+1, 1<<30+1), y: int32s(slices.Repeat([]int32{1<<30 + 1}, 14)...), initializers: tensors{"s": vector(7)},
		nodes: nodes(node("y = Resize x _ s", stringAttr("mode", "linear")))},
	"an odd power beyond float32": {x: vector(-1), y: vector(-1), initializers: tensors{"p": int64s(1<<24 + 1)}, nodes: lines("y = Pow x p")},
}

func wantSameBits(t *testing.T, how string, got, want *graph.Tensor) {
	t.Helper()
	if !got.Equal(want.Type) || !bytes.Equal(got.Data, want.Data) {
		t.Errorf("%s: got %v %v, want %v %v", how, got.Type, got.Float64s(), want.Type, want.Float64s())
	}
}

func TestEachTypeIsComputedInItself(t *testing.T) {
	folder := t.TempDir()
	for name, c := range typedCases {
		t.Run(name, func(t *testing.T) {
			g, err := build(c.file(), Options{})
			check(t, err)
			evaluate := func(how string, g *graph.Graph) {
				wantSameBits(t, how, must(g.Eval(t.Context(), tensors{"x": c.x}, nil))["y"], c.y)
			}
			evaluate("reference", g)
			wantSameBits(t, "kernels", must(run(t, compile(t, g), c.x)), c.y)

			check(t, Save(filepath.Join(folder, "saved.yaml"), g))
			evaluate("saved", must(load(filepath.Join(folder, "saved.yaml"))))
			check(t, SaveONNX(filepath.Join(folder, "exported.onnx"), g))
			evaluate("exported", must(load(filepath.Join(folder, "exported.onnx"))))

			constants := maps.Collect(maps.All(c.initializers))
			constants["x"] = c.x
			folded := must(build(onnxFile(17, onnxGraph(c.x.Type, c.y.DType, constants, c.nodes...)), Options{}))
			wantSameBits(t, "folded", must(folded.Eval(t.Context(), nil, nil))["y"], c.y)
		})
	}
}

func TestModelFilesRefuseWhatWouldBeRounded(t *testing.T) {
	file := func(dtype, node string) string {
		return "version: 1\ninputs: [{name: x, shape: [1, 1, 1, 1], dtype: " + dtype + "}]\nnodes: [{name: y, inputs: [x], " + node + "}]\noutputs: [y]"
	}
	for _, node := range []string{"op: Elemwise, mode: relu", "op: Softmax", "op: Pooling, mode: max, kernel: 1", "op: ConvBias, channels: 1, kernel: 1", "op: TypeCvt"} {
		_, err := build(file("float64", node), Options{})
		wantError(t, err, "float64")
	}
	g := must(build(file("int64", "op: Elemwise, mode: add, value: 1"), Options{}))
	_, err := g.Eval(t.Context(), tensors{"x": shaped(int64s(1<<53), 1, 1, 1, 1)}, nil)
	wantError(t, err, "Arithmetic")
}

func TestModelFilesAskForAWideType(t *testing.T) {
	folder := t.TempDir()
	var weights bytes.Buffer
	check(t, safetensors.Write(&weights, tensors{"usual.value": vectorOf(0.1)}))
	writeFile(t, folder, "w.safetensors", weights.Bytes())
	g, err := load(writeFile(t, folder, "m.yaml", `
version: 1
weights: w.safetensors
inputs: [{name: x, shape: [1], dtype: int64}]
nodes:
  - {name: usual, op: Constant}
  - {name: own, op: Constant, value: {tensor: usual.value, dtype: float64}}
  - {name: inline, op: Constant, value: {values: [18446744073709551615], dtype: uint64}}
  - {name: held, op: Narrow, inputs: [x], to: int16}
  - {name: short, op: Narrow, inputs: [x], to: int16, dtype: int16}
outputs: [usual, own, inline, held, short]
`))
	check(t, err)
	out := must(g.Eval(t.Context(), tensors{"x": int64s(40000)}, nil))
	for name, want := range (tensors{
		"usual": vector(0.1), "own": vectorOf(0.1), "inline": vectorOf[uint64](math.MaxUint64), "held": int32s(-25536), "short": vectorOf[int16](-25536),
	}) {
		wantSameBits(t, name, out[name], want)
	}
}
