package opr_test

import (
	"math"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

// The answers in this file were worked out from the definitions, or by PyTorch in float64 where it says so.

type (
	shape   = formats.Shape
	numbers = []float32
	inputs  = []*graph.Tensor
)

var inf = float32(math.Inf(1))

// ramp holds 1, 2, 3 and so on.
func ramp(s ...int) *graph.Tensor {
	values := make(numbers, shape(s).Size())
	for i := range values {
		values[i] = float32(i + 1)
	}
	return graph.TensorOf(values, s...)
}

func vector[T graph.Element](values ...T) *graph.Tensor { return graph.TensorOf(values, len(values)) }

// row is an image of one row.
func row[T graph.Element](values ...T) *graph.Tensor {
	return graph.TensorOf(values, 1, 1, 1, len(values))
}

func quantized(t *graph.Tensor, scale float32, zero int32) *graph.Tensor {
	t.Scale, t.ZeroPoint = scale, zero
	return t
}

func window(kernel, stride, dilation [2]int, pad ...int) opr.Window {
	w := opr.Window{Kernel: kernel, Stride: stride, Dilation: dilation}
	copy(w.Pad[:], pad)
	return w
}

func conv(w opr.Window, groups int, weight *graph.Tensor) opr.Conv {
	return opr.Conv{Window: w, Groups: groups, Filter: opr.Filter{Weight: weight}}
}

func chain(steps ...opr.PostOp) opr.Elemwise { return opr.Elemwise{Steps: steps} }

var unit = [2]int{1, 1}

type answer struct {
	op   graph.Op
	in   inputs
	want *graph.Tensor
}

func node(op graph.Op, in inputs) (*graph.Node, error) {
	var g graph.Graph
	var values []*graph.Value
	for _, t := range in {
		values = append(values, g.AddInput("x", t.Type))
	}
	return g.Add("y", op, values...)
}

func eval(t *testing.T, op graph.Op, in ...*graph.Tensor) []*graph.Tensor {
	t.Helper()
	n, err := node(op, in)
	if err != nil {
		t.Fatal(err)
	}
	out, err := n.Eval(in)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func wantClose(t *testing.T, got, want *graph.Tensor) {
	t.Helper()
	near := func(x, y float64) bool { return x == y || math.Abs(x-y) <= 2e-6*math.Abs(y) }
	if !got.Equal(want.Type) || !slices.EqualFunc(got.Float64s(), want.Float64s(), near) {
		t.Errorf("got %v %.7g, want %v %.7g", got.Type, got.Float64s(), want.Type, want.Float64s())
	}
}

func checkAnswers(t *testing.T, answers map[string]answer) {
	for name, a := range answers {
		t.Run(name, func(t *testing.T) { wantClose(t, eval(t, a.op, a.in...)[0], a.want) })
	}
}

func TestModes(t *testing.T) {
	x, y := vector[float32](-4, -1.5, 0.5, 2.5, 7), vector[float32](2, -2, 3, 1, -1)
	answers := map[opr.Mode]numbers{
		opr.Identity:  {-4, -1.5, 0.5, 2.5, 7},
		opr.Clip:      {-4, -1.5, 0.5, 2.5, 7},
		opr.ReLU:      {0, 0, 0.5, 2.5, 7},
		opr.ReLU6:     {0, 0, 0.5, 2.5, 6},
		opr.LeakyReLU: {-0.04, -0.015, 0.5, 2.5, 7},
		opr.Abs:       {4, 1.5, 0.5, 2.5, 7},
		opr.Neg:       {4, 1.5, -0.5, -2.5, -7},
		opr.Floor:     {-4, -2, 0, 2, 7},
		opr.Ceil:      {-4, -1, 1, 3, 7},
		opr.Round:     {-4, -2, 0, 2, 7},
		opr.Add:       {-2, -3.5, 3.5, 3.5, 6},
		opr.Sub:       {-6, 0.5, -2.5, 1.5, 8},
		opr.Mul:       {-8, 3, 1.5, 2.5, -7},
		opr.Div:       {-2, 0.75, 1.0 / 6, 2.5, -7},
		opr.Min:       {-4, -2, 0.5, 1, -1},
		opr.Max:       {2, -1.5, 3, 2.5, 7},
		opr.Pow:       {16, 4.0 / 9, 0.125, 2.5, 1.0 / 7},
		opr.PReLU:     {-8, 3, 0.5, 2.5, 7},
		// These two are given 1, 2, 3 and so on.
		opr.Log:  {0, math.Ln2, 1.098612, 2 * math.Ln2, 1.609438},
		opr.Sqrt: {1, math.Sqrt2, 1.732051, 2, 2.236068},
		// By PyTorch.
		opr.HardSigmoid: {0, 0.25, 0.5833333, 0.9166667, 1},
		opr.Mask:        {-4, -2, 0.5, 2.5, -1},
		opr.HardSwish:   {0, -0.375, 0.2916667, 2.291667, 7},
		opr.Sigmoid:     {0.01798621, 0.1824255, 0.6224593, 0.9241418, 0.9990889},
		opr.SiLU:        {-0.07194484, -0.2736383, 0.3112297, 2.310355, 6.993623},
		opr.Tanh:        {-0.9993293, -0.9051483, 0.4621172, 0.9866143, 0.9999983},
		opr.GELU:        {-0.000126685, -0.1002108, 0.3457312, 2.484476, 7},
		opr.GELUTanh:    {-7.024595e-05, -0.1004284, 0.345714, 2.484916, 7},
		opr.ELU:         {-0.9816844, -0.7768698, 0.5, 2.5, 7},
		opr.Softplus:    {0.01814993, 0.2014133, 0.974077, 2.57889, 7.000911},
		opr.Mish:        {-0.07259174, -0.2980997, 0.3752452, 2.471392, 6.999988},
		opr.Exp:         {0.01831564, 0.2231302, 1.648721, 12.18249, 1096.633},
		opr.Erf:         {-1, -0.9661051, 0.5204999, 0.999593, 1},
	}
	for _, m := range opr.Modes() {
		t.Run(string(m), func(t *testing.T) {
			in := inputs{x}
			if m.IsBinary() {
				in = inputs{x, y}
			} else if m == opr.Log || m == opr.Sqrt {
				in = inputs{ramp(5)}
			}
			wantClose(t, eval(t, opr.ElemwiseOf(m), in...)[0], vector(answers[m]...))
		})
	}
}

func TestElementwise(t *testing.T) {
	checkAnswers(t, map[string]answer{
		"both operands broadcast": {opr.ElemwiseOf(opr.Sub), inputs{ramp(2, 1), ramp(3)}, graph.TensorOf(numbers{0, -1, -2, 1, 0, -1}, 2, 3)},
		"a chain in order": {
			chain(opr.PostOp{Mode: opr.Div, Value: vector[float32](12), Reverse: true}, opr.PostOp{Mode: opr.Clip, Alpha: 4, Beta: 7}, opr.PostOp{Mode: opr.Sub, Input: 1}),
			inputs{ramp(4), ramp(4)}, vector[float32](6, 4, 1, 0),
		},
		"extended channels": {
			chain(opr.PostOp{Mode: opr.Add, Input: 1, Extend: true}), inputs{ramp(2, 3, 1, 1), ramp(2, 2, 1, 1)},
			graph.TensorOf(numbers{2, 4, 3, 7, 9, 6}, 2, 3, 1, 1),
		},
		"integers truncate": {opr.ElemwiseOf(opr.Div), inputs{vector[int32](7, -7), vector[int32](2, 2)}, vector[int32](3, -3)},
		"less":              {opr.Compare{Mode: opr.Less}, inputs{ramp(3), vector[float32](2)}, vector(true, false, false)},
		"equal":             {opr.Compare{Mode: opr.Equal}, inputs{ramp(3), vector[float32](2)}, vector(false, true, false)},
		"greater":           {opr.Compare{Mode: opr.Greater}, inputs{ramp(3), vector[float32](2)}, vector(false, false, true)},
		"where":             {opr.Where{}, inputs{vector(true, false), ramp(2, 1), vector[float32](9)}, graph.TensorOf(numbers{1, 9, 2, 9}, 2, 2)},
		"cast":              {opr.Cast{DType: formats.Int8}, inputs{vector[float32](-1.9, 1.9, 300, -inf)}, vector[int8](-1, 1, 127, -128)},
		"float16":           {opr.TypeCvt{Output: graph.Encoding{DType: formats.Float16}}, inputs{vector[float32](1, -2.5, 2049)}, vector[uint16](0x3c00, 0xc100, 0x6800)},
	})
}

// By PyTorch.
func TestConvolutions(t *testing.T) {
	lopsided := conv(window([2]int{2, 2}, [2]int{2, 1}, [2]int{1, 2}, 1, 0, 0, 2), 1, ramp(2, 2, 2, 2))
	lopsided.Bias = vector[float32](1, -1)
	checkAnswers(t, map[string]answer{
		"stride, dilation and pads": {
			opr.ConvBias{Conv: lopsided}, inputs{ramp(1, 2, 3, 4)},
			graph.TensorOf(numbers{227, 249, 115, 125, 621, 657, 297, 313, 481, 535, 257, 283, 1515, 1615, 775, 823}, 1, 2, 2, 4),
		},
		"groups and a batch": {
			opr.Convolution{Conv: conv(opr.Square(1, 1, 0), 2, ramp(4, 2, 1, 1))}, inputs{ramp(2, 4, 1, 2)},
			graph.TensorOf(numbers{7, 10, 15, 22, 67, 78, 91, 106, 31, 34, 71, 78, 155, 166, 211, 226}, 2, 4, 1, 2),
		},
		"a depth multiplier": {
			opr.Depthwise{Conv: conv(opr.Square(2, 1, 0), 2, ramp(4, 1, 2, 2))}, inputs{ramp(1, 2, 2, 2)},
			graph.TensorOf(numbers{30, 70, 278, 382}, 1, 4, 1, 1),
		},
		"a residual before the activation": {
			opr.Depthwise{Conv: conv(opr.Square(2, 1, 0), 2, ramp(4, 1, 2, 2))}.WithChain([]opr.PostOp{{Mode: opr.Add, Input: 1}, {Mode: opr.ReLU6}}),
			inputs{ramp(1, 2, 2, 2), graph.TensorOf(numbers{-31, -68, -275, 0}, 1, 4, 1, 1)}, graph.TensorOf(numbers{0, 2, 3, 6}, 1, 4, 1, 1),
		},
		"transposed, in groups": {
			opr.ConvolutionBackwardData{Conv: conv(window([2]int{2, 3}, [2]int{2, 2}, unit, 0, 1, 0, 1), 2, ramp(2, 1, 2, 3)), OutputPad: [2]int{0, 1}},
			inputs{ramp(1, 2, 2, 2)},
			graph.TensorOf(numbers{
				2, 5, 4, 6, 5, 14, 10, 12, 6, 13, 8, 12, 15, 34, 20, 24,
				40, 87, 48, 54, 55, 120, 66, 72, 56, 119, 64, 72, 77, 164, 88, 96,
			}, 1, 2, 4, 4),
		},
		"transposed and dilated": {
			opr.ConvolutionBackwardData{Conv: conv(window([2]int{1, 2}, unit, [2]int{1, 2}), 1, ramp(2, 3, 1, 2))}, inputs{ramp(1, 2, 1, 2)},
			graph.TensorOf(numbers{22, 30, 26, 36, 30, 42, 34, 48, 38, 54, 42, 60}, 1, 3, 1, 4),
		},
		"matrices broadcast": {opr.MatMul{}, inputs{ramp(2, 1, 2), ramp(2, 3)}, graph.TensorOf(numbers{9, 12, 15, 19, 26, 33}, 2, 1, 3)},
	})
}

// By PyTorch.
func TestPooling(t *testing.T) {
	negatives := eval(t, opr.ElemwiseOf(opr.Neg), ramp(1, 1, 4, 5))
	checkAnswers(t, map[string]answer{
		"padding never wins, and starts no window": {
			opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(2, 2, 1), Ceil: true}, negatives,
			graph.TensorOf(numbers{-1, -2, -4, -6, -7, -9, -16, -17, -19}, 1, 1, 3, 3),
		},
		"dilated": {opr.Pooling{Mode: opr.MaxPool, Window: window([2]int{2, 2}, unit, [2]int{2, 2})}, inputs{ramp(1, 1, 3, 4)}, row[float32](11, 12)},
		"padding is not counted": {
			opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(2, 2, 1)}, inputs{ramp(1, 1, 3, 3)}, graph.TensorOf(numbers{1, 2.5, 5.5, 7}, 1, 1, 2, 2),
		},
		"padding is counted, but not the overhang": {
			opr.Pooling{Mode: opr.AveragePool, Window: opr.Square(3, 2, 1), CountPad: true, Ceil: true}, inputs{ramp(1, 1, 4, 4)},
			graph.TensorOf(numbers{1.555556, 3.333333, 2, 6.333333, 11, 6, 4.5, 7.5, 4}, 1, 1, 3, 3),
		},
		"global": {opr.Pooling{Mode: opr.AveragePool, Global: true}, inputs{ramp(1, 2, 2, 3)}, graph.TensorOf(numbers{3.5, 9.5}, 1, 2, 1, 1)},
	})
}

func TestResize(t *testing.T) {
	along := func(m opr.Interpolation, c opr.Coordinates, from int, want ...float32) answer {
		return answer{opr.Resize{Mode: m, Coordinates: c, Size: []int{len(want)}}, inputs{ramp(from)}, vector(want...)}
	}
	checkAnswers(t, map[string]answer{
		"ties down":       along(opr.Nearest, opr.Asymmetric, 3, 1, 1, 2, 2, 3, 3),
		"ties up":         along(opr.NearestPreferCeil, opr.Asymmetric, 3, 1, 2, 2, 3, 3, 3),
		"floor":           along(opr.NearestFloor, opr.Asymmetric, 5, 1, 2, 4),
		"ceil":            along(opr.NearestCeil, opr.Asymmetric, 5, 1, 3, 5),
		"TensorFlow":      along(opr.NearestFloor, opr.TFHalfPixel, 5, 1, 3, 5),
		"to one, centred": along(opr.Linear, opr.HalfPixel, 4, 2.5),
		"to one, PyTorch": along(opr.Linear, opr.PyTorchHalfPixel, 4, 1),
		"a symmetric factor": {
			opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixelSymmetric, Size: []int{2}, Factors: numbers{0.5}}, inputs{ramp(5)}, vector[float32](2, 4),
		},
		// By PyTorch.
		"half pixel": {
			opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{1, 1, 3, 4}}, inputs{ramp(1, 1, 2, 2)},
			graph.TensorOf(numbers{1, 1.25, 1.75, 2, 2, 2.25, 2.75, 3, 3, 3.25, 3.75, 4}, 1, 1, 3, 4),
		},
		"corners": {
			opr.Resize{Mode: opr.Linear, Coordinates: opr.AlignCorners, Size: []int{1, 1, 3, 4}}, inputs{ramp(1, 1, 2, 2)},
			graph.TensorOf(numbers{1, 1.333333, 1.666667, 2, 2, 2.333333, 2.666667, 3, 3, 3.333333, 3.666667, 4}, 1, 1, 3, 4),
		},
		"a factor that is not the ratio": {
			opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{3}, Factors: numbers{0.7}}, inputs{ramp(5)}, vector[float32](1.214286, 2.642857, 4.071429),
		},
	})
}

func TestWarpPerspective(t *testing.T) {
	// The samples are at -1.5, 0.5 and 2.5 of the row 1, 2, 3.
	matrix := graph.TensorOf(numbers{4, 0, -3, 0, 2, 0, 0, 0, 2}, 1, 3, 3)
	with := func(b opr.Border, want ...float32) answer {
		return answer{opr.WarpPerspective{Size: [2]int{1, 3}, Border: b, BorderValue: 10}, inputs{ramp(1, 1, 1, 3), matrix}, row(want...)}
	}
	checkAnswers(t, map[string]answer{
		"replicate":  with(opr.BorderReplicate, 1, 1.5, 3),
		"reflect":    with(opr.BorderReflect, 1.5, 1.5, 3),
		"reflect101": with(opr.BorderReflect101, 2.5, 1.5, 2.5),
		"wrap":       with(opr.BorderWrap, 2.5, 1.5, 2),
		"constant":   with(opr.BorderConstant, 10, 1.5, 6.5),
		"an index picks the image, and the third row divides": {
			opr.WarpPerspective{Size: [2]int{1, 2}, Border: opr.BorderReplicate},
			inputs{ramp(2, 1, 2, 2), graph.TensorOf(numbers{1, 0, 0, 1, 0, 0, 3, 0, 1}, 1, 3, 3), vector[int32](1)}, row[float32](5, 5.75),
		},
	})
}

func TestReductions(t *testing.T) {
	reduce := func(m opr.Reduction, want ...float32) answer {
		return answer{opr.Reduce{Mode: m, Axes: []int{2, 0}}, inputs{ramp(2, 2, 2)}, graph.TensorOf(want, 1, 2, 1)}
	}
	ties := inputs{vector[float32](1, 5, 0, 5, 0)}
	checkAnswers(t, map[string]answer{
		"sum":          reduce(opr.ReduceSum, 14, 22),
		"mean":         reduce(opr.ReduceMean, 3.5, 5.5),
		"product":      reduce(opr.ReduceProd, 60, 672),
		"max":          reduce(opr.ReduceMax, 6, 8),
		"min":          reduce(opr.ReduceMin, 1, 3),
		"first argmax": {opr.Reduce{Mode: opr.ArgMax, Axes: []int{0}}, ties, vector[int64](1)},
		"last argmin":  {opr.Reduce{Mode: opr.ArgMin, Axes: []int{0}, Last: true}, ties, vector[int64](4)},
		"large logits": {opr.Softmax{}, inputs{vector[float32](1000, 1000)}, vector[float32](0.5, 0.5)},
		// By PyTorch.
		"softmax": {
			opr.Softmax{}, inputs{graph.TensorOf(numbers{1, 4, 9, 16}, 2, 2)}, graph.TensorOf(numbers{0.0003353501, 6.144175e-06, 0.9996646, 0.9999939}, 2, 2),
		},
		"log softmax": {opr.Softmax{Log: true}, inputs{ramp(3)}, vector[float32](-2.407606, -1.407606, -0.407606)},
		"layer norm": {
			opr.Normalize{Axes: []int{1}, Epsilon: 0.5}, inputs{graph.TensorOf(numbers{1, 4, 9, 16, 25, 36}, 2, 3)},
			graph.TensorOf(numbers{-1.086503, -0.1975459, 1.284048, -1.177559, -0.08121095, 1.25877}, 2, 3),
		},
	})
}

func TestMovers(t *testing.T) {
	pad := func(b opr.Border, before, after int, want ...float32) answer {
		return answer{opr.Pad{Before: []int{before}, After: []int{after}, Border: b, BorderValue: 9}, inputs{ramp(3)}, vector(want...)}
	}
	checkAnswers(t, map[string]answer{
		"constant pad":   pad(opr.BorderConstant, 1, 2, 9, 1, 2, 3, 9, 9),
		"replicated pad": pad(opr.BorderReplicate, 2, 1, 1, 1, 1, 2, 3, 3),
		"reflected pad":  pad(opr.BorderReflect101, 3, 1, 2, 3, 2, 1, 2, 3, 2),
		"negative pad":   pad(opr.BorderWrap, -1, 2, 2, 3, 2, 3),
		"slice":          {opr.Slice{Start: []int{1, 3}, Step: []int{1, -2}, Size: []int{1, 2}}, inputs{ramp(2, 4)}, graph.TensorOf(numbers{8, 6}, 1, 2)},
		"concat":         {opr.Concat{Axis: 1}, inputs{ramp(2, 1), ramp(2, 0), ramp(2, 2)}, graph.TensorOf(numbers{1, 1, 2, 2, 3, 4}, 2, 3)},
		"gather":         {opr.Gather{Axis: 1, Indices: []int{2, 0, 2}}, inputs{ramp(2, 3)}, graph.TensorOf(numbers{3, 1, 3, 6, 4, 6}, 2, 3)},
		"lookup":         {opr.Lookup{}, inputs{ramp(3, 2), vector[int64](-1, 0)}, graph.TensorOf(numbers{5, 6, 1, 2}, 2, 2)},
		"shuffle":        {opr.Shuffle{Channels: []int{2, -1, 0}}, inputs{ramp(2, 1), ramp(2, 2)}, graph.TensorOf(numbers{2, 0, 1, 4, 0, 2}, 2, 3)},
		"broadcast":      {opr.Broadcast{Shape: []int{2, 2}}, inputs{ramp(2, 1)}, graph.TensorOf(numbers{1, 1, 2, 2}, 2, 2)},
		"broadcast around an axis": {
			opr.Broadcast{Shape: []int{2, 2, 3}}, inputs{ramp(1, 2, 1)}, graph.TensorOf(numbers{1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2}, 2, 2, 3),
		},
		"broadcast between axes": {
			opr.Broadcast{Shape: []int{2, 3, 2}}, inputs{ramp(2, 1, 2)}, graph.TensorOf(numbers{1, 2, 1, 2, 1, 2, 3, 4, 3, 4, 3, 4}, 2, 3, 2),
		},
		"broadcast to nothing": {opr.Broadcast{Shape: []int{0, 2}}, inputs{ramp(1, 2)}, graph.TensorOf(numbers{}, 0, 2)},
		"transpose": {
			opr.Transpose{Perm: []int{2, 0, 1}}, inputs{ramp(2, 2, 3)}, graph.TensorOf(numbers{1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12}, 3, 2, 2),
		},
		"reshape":  {opr.Reshape{Shape: []int{3, 2}}, inputs{ramp(2, 3)}, ramp(3, 2)},
		"relayout": {opr.Relayout{}, inputs{ramp(2, 3)}, ramp(2, 3)},
		"constant": {opr.Constant{Value: ramp(2)}, nil, ramp(2)},
	})
	parts := eval(t, opr.Split{Axis: 1, Sizes: []int{1, 2}}, ramp(2, 3))
	wantClose(t, parts[0], graph.TensorOf(numbers{1, 4}, 2, 1))
	wantClose(t, parts[1], graph.TensorOf(numbers{2, 3, 5, 6}, 2, 2))
}

func TestQuantized(t *testing.T) {
	// x stands for 0, 2, 5 and 122.5.
	x := inputs{quantized(row[uint8](10, 14, 20, 255), 0.5, 10)}
	output := graph.Encoding{DType: formats.Int8, Scale: 1, ZeroPoint: 5}
	levels := func(values ...int8) *graph.Tensor {
		return quantized(graph.TensorOf(values, 1, max(len(values)/4, 1), 1, min(len(values), 4)), 1, 5)
	}
	convolution := func(weight, zero *graph.Tensor, output graph.Encoding, post ...opr.PostOp) graph.Op {
		c := conv(window([2]int{1, 2}, unit, unit, 0, 1), 1, weight)
		c.WeightScale, c.WeightZero, c.Bias, c.Output, c.Post = vector[float32](0.5, 0.25), zero, vector[int32](2, -4), output, post
		return opr.ConvBias{Conv: c}
	}
	signed, unsigned := graph.TensorOf([]int8{1, 2, -3, 1}, 2, 1, 1, 2), graph.TensorOf([]uint8{129, 130, 97, 101}, 2, 1, 1, 2)
	checkAnswers(t, map[string]answer{
		"sums as floats": {
			convolution(signed, nil, graph.Encoding{}), x, graph.TensorOf(numbers{0.5, 2.5, 6.5, 125.5, -0.5, 0, -0.75, 26.375}, 1, 2, 1, 4),
		},
		"ties go to even, and saturate": {convolution(signed, nil, output), x, levels(5, 7, 11, 127, 5, 5, 4, 31)},
		"weights with zero points":      {convolution(unsigned, vector[int32](128, 100), output), x, levels(5, 7, 11, 127, 5, 5, 4, 31)},
		"a clamp":                       {convolution(signed, nil, output, opr.PostOp{Mode: opr.ReLU6}), x, levels(5, 7, 11, 11, 5, 5, 5, 11)},
		"a step in floats": {
			convolution(signed, nil, output, opr.PostOp{Mode: opr.Mul, Value: vector[float32](2)}), x, levels(6, 10, 18, 127, 4, 5, 3, 58),
		},
		"dequantize":  {opr.TypeCvt{}, x, row[float32](0, 2, 5, 122.5)},
		"requantize":  {opr.TypeCvt{Output: output}, x, levels(5, 7, 10, 127)},
		"quantize":    {opr.TypeCvt{Output: output}, inputs{row[float32](-inf, -1.5, 0.5, 1.5)}, levels(-128, 3, 5, 7)},
		"reinterpret": {opr.Reinterpret{Output: graph.Encoding{DType: formats.Uint8}}, x, row[uint8](10, 14, 20, 255)},
		"mixed operands": {
			opr.ElemwiseMultiType{Elemwise: opr.ElemwiseOf(opr.Sub), Output: output}, append(x, vector[float32](2.5)), levels(3, 5, 7, 125),
		},
		"an average over padding": {
			opr.Pooling{Mode: opr.AveragePool, Window: window([2]int{1, 2}, unit, unit, 0, 1), CountPad: true, Output: output}, x, levels(5, 6, 9, 69),
		},
		"padding is the zero point": {
			opr.Pad{Before: []int{0, 0, 0, -3}, After: []int{0, 0, 0, 1}, Border: opr.BorderConstant}, x, quantized(row[uint8](255, 10), 0.5, 10),
		},
		"a resize": {opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{1, 1, 1, 2}, Output: output}, x, levels(6, 69)},
	})
}
