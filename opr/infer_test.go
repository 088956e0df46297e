package opr_test

import (
	"math"
	"strings"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestBadAttributes(t *testing.T) {
	x, bytes := inputs{ramp(1, 2, 3, 3)}, inputs{quantized(row[uint8](1, 2), 1, 0)}
	int8s, nan := graph.Encoding{DType: formats.Int8, Scale: 1}, float32(math.NaN())
	changed := func(c opr.Conv) func(func(c *opr.Conv)) opr.ConvBias {
		return func(change func(c *opr.Conv)) opr.ConvBias {
			op := opr.ConvBias{Conv: c}
			change(&op.Conv)
			return op
		}
	}
	float := changed(conv(opr.Square(1, 1, 0), 1, ramp(4, 2, 1, 1)))
	integer := changed(opr.Conv{Window: opr.Square(1, 1, 0), Groups: 1, Filter: opr.Filter{Weight: row[int8](1), WeightScale: ramp(1)}})
	plain := float(func(*opr.Conv) {}).Conv
	matrix := ramp(1, 3, 3)
	warp := opr.WarpPerspective{Size: unit, Border: opr.BorderWrap}
	for _, c := range []struct {
		op   graph.Op
		in   inputs
		want string
	}{
		{opr.ConvBias{Conv: plain}, inputs{ramp(2, 3)}, "want the four axes"},
		{opr.ConvBias{Conv: plain}, inputs{row[int32](1)}, "want floats"},
		{opr.ConvBias{Conv: plain}, append(x, x...), "no use for input 1"},
		{float(func(c *opr.Conv) { c.Weight = nil }), x, "weight is missing"},
		{float(func(c *opr.Conv) { c.Weight = graph.TensorOf(numbers{1}, 4, 2, 1, 1) }), x, "but the buffer has 4"},
		{float(func(c *opr.Conv) { c.Kernel[0] = 3 }), x, "and then 3x1"},
		{float(func(c *opr.Conv) { c.Groups = 0 }), x, "groups 0"},
		{float(func(c *opr.Conv) { c.Groups = 2 }), x, "does not fit 2 input channels in 2 groups"},
		{float(func(c *opr.Conv) { c.Stride[1] = 0 }), x, "stride 0"},
		{float(func(c *opr.Conv) { c.Dilation[0] = math.MaxInt32 }), x, "dilation 2147483647"},
		{float(func(c *opr.Conv) { c.Pad[3] = -1 }), x, "pad -1"},
		{float(func(c *opr.Conv) { c.Bias = ramp(3) }), x, "want 4 elements"},
		{float(func(c *opr.Conv) { c.WeightScale = ramp(1) }), x, "cannot have a scale"},
		{float(func(c *opr.Conv) { c.Output = int8s }), x, "cannot turn float32"},
		{float(func(c *opr.Conv) { c.Post = []opr.PostOp{{Mode: opr.Add, Value: ramp(2, 1, 1, 1)}} }), x, "would grow"},
		{integer(func(c *opr.Conv) { c.Weight = row[float32](1) }), bytes, "want int8"},
		{integer(func(c *opr.Conv) { c.WeightScale = nil }), bytes, "weight scale is missing"},
		{integer(func(c *opr.Conv) { c.WeightScale = vector(nan) }), bytes, "not a positive number"},
		{integer(func(c *opr.Conv) { c.WeightZero = vector[int32](128) }), bytes, "outside the range of int8"},
		{integer(func(c *opr.Conv) { c.Bias = ramp(1) }), bytes, "want int32"},
		{opr.Convolution(float(func(c *opr.Conv) { c.Bias = ramp(4) })), x, "take ConvBias"},
		{opr.Depthwise{Conv: plain}, x, "one for each of 2 channels"},
		{opr.ConvolutionBackwardData{Conv: plain}, x, "does not fit 2 input channels"},
		{opr.ConvolutionBackwardData{Conv: conv(opr.Square(1, 1, 2), 1, ramp(2, 1, 1, 1))}, x, "leaves no output"},
		{opr.ConvolutionBackwardData{Conv: plain, OutputPad: [2]int{-1}}, x, "output pad -1"},
		{opr.Pooling{Mode: "mean", Global: true}, x, `mode "mean"`},
		{opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(4, 1, 0)}, x, "4x4 window does not fit"},
		{opr.Pooling{Mode: opr.MaxPool, Window: opr.Square(1, 1, 0), Global: true}, x, "takes no window"},
		{opr.Pooling{Mode: opr.MaxPool, Global: true, Output: int8s}, x, "cannot turn float32"},
		{chain(opr.PostOp{Mode: "rleu"}), x, `mode "rleu"`},
		{chain(opr.PostOp{Mode: opr.Clip, Alpha: nan}), x, "not a number"},
		{chain(opr.PostOp{Mode: opr.ReLU, Reverse: true}), x, "no second operand"},
		{chain(opr.PostOp{Mode: opr.Add, Input: 1}), x, "second operand is missing"},
		{chain(opr.PostOp{Mode: opr.Add, Input: 1, Value: ramp(1)}), append(x, x...), "both an input and a value"},
		{chain(opr.PostOp{Mode: opr.Add, Input: 1, Extend: true}), append(x, ramp(1, 3, 3, 3)), "do not extend"},
		{opr.ElemwiseOf(opr.Add), append(x, ramp(2)), "do not broadcast"},
		{opr.ElemwiseOf(opr.Add), append(x, vector[int32](1)), "mix float32 and int32"},
		{opr.ElemwiseOf(opr.ReLU), bytes, "takes ElemwiseMultiType"},
		{opr.ElemwiseMultiType{Output: graph.Encoding{DType: formats.Int8}}, bytes, "cannot give int8"},
		{opr.TypeCvt{Output: graph.Encoding{DType: formats.Bool}}, x, "takes Cast"},
		{opr.TypeCvt{Output: graph.Encoding{DType: formats.Int8, Scale: -1}}, x, "not a positive number"},
		{opr.Cast{}, bytes, "takes TypeCvt"},
		{opr.Reinterpret{Output: int8s}, bytes, "cannot read uint8 as int8"},
		{opr.Compare{Mode: opr.Less}, append(x, bytes...), "its inputs mix"},
		{opr.Where{}, inputs{ramp(1), ramp(1), ramp(1)}, "want bool"},
		{opr.MatMul{}, inputs{ramp(2, 3), ramp(2, 3)}, "cannot multiply"},
		{opr.Reduce{Mode: opr.ReduceSum, Axes: []int{1, 1}}, x, "listed twice"},
		{opr.Reduce{Mode: opr.ArgMax, Axes: []int{1, 2}}, x, "takes one axis"},
		{opr.Softmax{Axis: -1}, x, "no axis -1"},
		{opr.Softmax{}, bytes, "want floats"},
		{opr.Normalize{Epsilon: -1}, x, "epsilon -1"},
		{opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{4, 4}}, x, "one for each axis"},
		{opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{0}}, inputs{ramp(2)}, "size 0"},
		{opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{2}}, inputs{ramp(0)}, "is empty"},
		{opr.Resize{Mode: opr.Linear, Coordinates: opr.HalfPixel, Size: []int{2}, Factors: numbers{0}}, inputs{ramp(2)}, "factors [0]"},
		{warp, append(x, ramp(3, 3)), "Nx3x3"},
		{warp, append(x, ramp(2, 3, 3)), "2 matrices for 1 images"},
		{warp, append(x, matrix, ramp(1)), "want int32"},
		{opr.WarpPerspective{Size: unit}, append(x, matrix), `border ""`},
		{opr.Reshape{Shape: []int{17}}, x, "cannot reshape"},
		{opr.Reshape{Shape: []int{-2, -9}}, x, "negative extent"},
		{opr.Transpose{Perm: []int{0, 1, 2, 2}}, x, "listed twice"},
		{opr.Broadcast{Shape: []int{1, 4, 3, 3}}, x, "cannot broadcast"},
		{opr.Concat{Axis: 1}, append(x, ramp(1, 2, 3, 2)), "cannot join"},
		{opr.Split{Axis: 2, Sizes: []int{4, -1}}, x, "do not add up"},
		{opr.Slice{Start: []int{1}, Step: []int{2}, Size: []int{2}}, inputs{ramp(3)}, "indices 1 to 3"},
		{opr.Gather{Indices: []int{-1}}, x, "index -1"},
		{opr.Lookup{}, append(x, ramp(1)), "int32 or int64"},
		{opr.Shuffle{Channels: []int{2}}, x, "no channel 2"},
		{opr.Pad{Before: []int{-2}, After: []int{1}, Border: opr.BorderWrap}, inputs{ramp(2)}, "nothing of axis 0"},
		{opr.Constant{}, nil, "value is missing"},
	} {
		if _, err := node(c.op, c.in); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.op.Kind(), err, c.want)
		}
	}
}

// A model file can leave out any attribute, and name any inputs.
func TestZeroOperatorsRefuseOrRun(t *testing.T) {
	kinds := inputs{ramp(), ramp(0), ramp(2, 2), ramp(1, 2, 2, 2), ramp(1, 0, 2, 2), vector(true), vector[int32](0), quantized(row[int8](1), 1, 0)}
	lists := []inputs{nil}
	for _, a := range kinds {
		for _, b := range kinds {
			lists = append(lists, inputs{a}, inputs{a, b}, inputs{a, b, b})
		}
	}
	for _, op := range opr.All() {
		for _, in := range lists {
			n, err := node(op, in)
			if err != nil {
				continue
			}
			if _, err := n.Eval(in); err != nil && !strings.Contains(err.Error(), "index 0 is outside") {
				t.Errorf("%s takes %v, and then fails: %v", op.Kind(), graph.Types(n.Inputs), err)
			}
		}
	}
}

func TestIndicesAreCheckedWhenTheyAreRead(t *testing.T) {
	for _, a := range []answer{
		{op: opr.Lookup{}, in: inputs{ramp(2), vector[int32](2)}},
		{op: opr.GatherElements{}, in: inputs{ramp(2), vector[int64](2)}},
		{op: opr.GatherND{}, in: inputs{ramp(2), vector[int64](2)}},
		{op: opr.ScatterElements{}, in: inputs{ramp(2), vector[int64](2), ramp(1)}},
		{op: opr.ScatterND{}, in: inputs{ramp(2), vector[int64](2), ramp()}},
		{op: opr.RoiAlign{Mode: opr.MaxPool, Size: unit}, in: inputs{ramp(2, 1, 1, 1), ramp(1, 4), vector[int64](2)}},
		{op: opr.WarpPerspective{Size: unit, Border: opr.BorderWrap}, in: inputs{ramp(2, 1, 1, 1), ramp(1, 3, 3), vector[int32](2)}},
	} {
		n, err := node(a.op, a.in)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := n.Eval(a.in); err == nil || !strings.Contains(err.Error(), "index 2 is outside") {
			t.Errorf("%s: got %v, want the index refused", a.op.Kind(), err)
		}
	}
}

func TestSamePadsMoreAfter(t *testing.T) {
	w := window([2]int{3, 2}, [2]int{2, 1}, [2]int{1, 3}).Same(shape{1, 1, 6, 5})
	if want := [4]int{0, 1, 1, 2}; w.Pad != want {
		t.Errorf("got %v, want %v", w.Pad, want)
	}
}
