package opr_test

import (
	"fmt"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestLayoutRules(t *testing.T) {
	x := ramp(1, 2, 3, 4)
	residual := opr.ConvBias{Conv: conv(opr.Square(1, 1, 0), 1, ramp(2, 2, 1, 1))}.WithChain(opr.ElemwiseOf(opr.Add).Steps)
	for _, c := range []struct {
		op           graph.Op
		in           inputs
		format, want string
	}{
		{residual, inputs{x, x}, "NHWC>NCHW8", "[NHWC NCHW8] [NCHW8]"},
		{opr.ElemwiseOf(opr.Mul), inputs{x, ramp(1, 2, 1, 1)}, "NCHW8", "[NCHW8 NCHW8] [NCHW8]"},
		{opr.ElemwiseOf(opr.Mul), inputs{ramp(1, 1, 3, 4), x}, "NCHW8", "[NCHW NCHW8] [NCHW8]"},
		{opr.ElemwiseOf(opr.Mul), inputs{x, x}, "NCHW>NCHW8", "refused"},
		{opr.Normalize{Axes: []int{1}}, inputs{x}, "NCHW4", "[NCHW4] [NCHW4]"},
		{opr.Concat{Axis: 1}, inputs{x, x}, "CHWN4", "[CHWN4 CHWN4] [CHWN4]"},
		{opr.Pooling{Mode: opr.MaxPool, Global: true}, inputs{x}, "NHWC>NCHW", "refused"},
		{opr.WarpPerspective{Size: unit, Border: opr.BorderWrap}, inputs{x, ramp(1, 3, 3)}, "NHWC", "[NHWC NCHW] [NHWC]"},
		{opr.Transpose{Perm: []int{0, 2, 3, 1}}, inputs{x}, "NHWC>NCHW", "[NHWC] [NCHW]"},
		{opr.Reshape{Shape: []int{1, 2, 6, 2}}, inputs{x}, "NCHW8", "[NCHW8] [NCHW8]"},
		{opr.Reshape{Shape: []int{1, 4, 3, 2}}, inputs{x}, "NHWC", "refused"},
		{opr.Reinterpret{}, inputs{x}, "NHWC", "[NHWC] [NHWC]"},
		{opr.Reinterpret{}, inputs{x}, "NCHW4", "refused"},
	} {
		n, err := node(c.op, c.in)
		if err != nil {
			t.Fatal(err)
		}
		f, err := formats.ParseOprFormat(c.format)
		if err != nil {
			t.Fatal(err)
		}
		got := "refused"
		if in, out, ok := n.Formats(f); ok {
			got = fmt.Sprint(in, out)
		}
		if got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.op.Kind(), f, got, c.want)
		}
	}
}

func TestWork(t *testing.T) {
	x := inputs{ramp(2, 4, 6, 6)}
	for _, c := range []struct {
		op   graph.Op
		in   inputs
		want float64
	}{
		{opr.Convolution{Conv: conv(opr.Square(3, 2, 1), 2, ramp(6, 2, 3, 3))}, x, 2 * (2 * 6 * 3 * 3) * (2 * 3 * 3)},
		{opr.Depthwise{Conv: conv(opr.Square(3, 1, 1), 4, ramp(4, 1, 3, 3))}.WithChain(opr.ElemwiseOf(opr.ReLU).Steps), x, 288 * (2*9 + 1)},
		{opr.ConvolutionBackwardData{Conv: conv(opr.Square(2, 2, 0), 1, ramp(4, 5, 2, 2))}, x, 2 * 288 * (5 * 2 * 2)},
		{opr.Pooling{Mode: opr.MaxPool, Global: true}, x, 288},
		{opr.MatMul{}, append(x, ramp(6, 5)), 2 * 288 * 5},
		{opr.ElemwiseOf(opr.Add), append(x, ramp(6)), 288},
	} {
		n, err := node(c.op, c.in)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.op.(graph.WorkCounter).Work(graph.Types(n.Inputs), graph.Types(n.Outputs)); got != c.want {
			t.Errorf("%s: got %v, want %v", c.op.Kind(), got, c.want)
		}
	}
}

func TestPermutedCommutesWithTranspose(t *testing.T) {
	x, transpose := ramp(2, 3, 4), opr.Transpose{Perm: []int{1, 2, 0}}
	steps := []opr.PostOp{{Mode: opr.Mul, Value: ramp(3, 1)}, {Mode: opr.Add, Value: ramp()}}
	for _, a := range []answer{
		{op: chain(steps...), in: inputs{x}},
		{op: opr.ElemwiseMultiType{Elemwise: chain(steps...), Output: graph.Encoding{DType: formats.Uint8, Scale: 1}}, in: inputs{x}},
		{op: opr.Normalize{Axes: []int{0, 2}, Post: steps}, in: inputs{x}},
		{op: opr.Resize{Mode: opr.Linear, Coordinates: opr.Asymmetric, Size: []int{2, 3, 6}, Factors: numbers{1, 1, 1.6}, Post: steps}, in: inputs{x}},
		{op: opr.Reduce{Mode: opr.ArgMax, Axes: []int{0}}, in: inputs{x}},
		{op: opr.Softmax{Axis: 2, Log: true}, in: inputs{x}},
		{op: opr.Concat{Axis: 1}, in: inputs{x, ramp(2, 1, 4)}},
		{op: opr.Gather{Axis: 2, Indices: []int{3, 0}}, in: inputs{x}},
		{op: opr.Slice{Start: []int{1, 0, 3}, Step: []int{1, 2, -1}, Size: []int{1, 2, 3}}, in: inputs{x}},
		{op: opr.Pad{Before: []int{0, 1, 2}, After: []int{1, 0, -1}, Border: opr.BorderReflect}, in: inputs{x}},
		{op: opr.Broadcast{Shape: []int{2, 3, 4}}, in: inputs{ramp(2, 1, 4)}},
		{op: opr.Compare{Mode: opr.Equal}, in: inputs{x, ramp(1, 1, 4)}},
		{op: opr.Arithmetic{Mode: opr.OpMod}, in: inputs{x, ramp(1, 3, 1)}},
		{op: opr.CumSum{Axis: 1, Reverse: true}, in: inputs{x}},
		{op: opr.Interpolate{Axis: 2, Size: 7, Mode: opr.Cubic, CubicA: -0.5, Coordinates: opr.HalfPixel}, in: inputs{x}},
	} {
		t.Run(a.op.Kind(), func(t *testing.T) {
			var turned inputs
			for _, in := range a.in {
				turned = append(turned, eval(t, transpose, in)...)
			}
			got := eval(t, a.op.(opr.Permutable).Permuted(transpose.Perm), turned...)
			wantClose(t, got[0], eval(t, transpose, eval(t, a.op, a.in...)...)[0])
		})
	}
}
