package opr_test

import (
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/opr"
)

func TestPackedWeight(t *testing.T) {
	conv := opr.Conv{Filter: opr.Filter{Weight: graph.TensorOf([]float32{1, 2, 3, 4, 5, 6}, 3, 2, 1, 1)}}
	for _, c := range []struct {
		op     graph.Op
		format formats.Format
		want   []float32
	}{
		{opr.ConvBias{Conv: conv}, "", []float32{1, 2, 3, 4, 5, 6}},
		{opr.ConvBias{Conv: conv}, "HWIO", []float32{1, 3, 5, 2, 4, 6}},
		{opr.Convolution{Conv: conv}, "OIHW2i2o", []float32{1, 3, 2, 4, 5, 0, 6, 0}},
		{opr.ConvolutionBackwardData{Conv: conv}, "", []float32{1, 2, 3, 4, 5, 6}},
		{opr.ConvolutionBackwardData{Conv: conv}, "OIHW4i", []float32{1, 3, 5, 0, 2, 4, 6, 0}},
		{opr.ConvBias{Conv: conv}, formats.NHWC, nil},
		{opr.ConvBias{Conv: conv}, "OIW", nil},
		{opr.MatMul{}, "", nil},
	} {
		packed, err := opr.PackedWeight(&graph.Node{Op: c.op, Plan: graph.Plan{WeightFormat: c.format}})
		if got := graph.Elements[float32](packed); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s in %q: got %v, %v; want %v", c.op.Kind(), c.format, got, err, c.want)
		}
	}
}

func TestReshapeIsFreeBetweenOrdersThatAgree(t *testing.T) {
	for _, c := range []struct {
		from, to formats.Shape
		format   formats.OprFormat
		free     bool
	}{
		{formats.Shape{2, 3, 4, 5}, formats.Shape{2, 3, 20}, formats.OprFormat{In: formats.NHWC, Out: "NWC"}, true},
		{formats.Shape{2, 3, 4, 5}, formats.Shape{2, 12, 5}, formats.OprFormat{In: formats.NHWC, Out: "NWC"}, false},
		{formats.Shape{2, 3, 4, 5}, formats.Shape{2, 3, 20}, formats.OprFormat{In: "NWHC", Out: "NWC"}, false},
		{formats.Shape{1, 2, 3, 4, 5}, formats.Shape{2, 3, 4, 5}, formats.OprFormat{In: "CHNDW", Out: "NHCW"}, true},
		{formats.Shape{2, 3, 4}, formats.Shape{2, 3, 4, 1}, formats.OprFormat{In: "NCW4c", Out: formats.NCHW}, false},
	} {
		_, _, free := opr.Reshape{Shape: c.to}.Layout(c.format, []graph.Type{{Shape: c.from}}, []graph.Type{{Shape: c.to}})
		if free != c.free {
			t.Errorf("%v to %v in %v: got %v", c.from, c.to, c.format, free)
		}
	}
}
