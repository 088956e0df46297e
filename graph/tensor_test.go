package graph_test

import (
	"math"
	"slices"
	"testing"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
)

func TestANilTensorHasNoElements(t *testing.T) {
	if got := graph.Elements[float32](nil); got != nil {
		t.Errorf("got %v", got)
	}
}

func TestToPadsWithTheZeroPoint(t *testing.T) {
	x := graph.TensorOf([]uint8{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 1, 2)
	x.Scale, x.ZeroPoint = 0.5, 9
	for f, want := range map[formats.Format][]uint8{
		formats.NHWC:  {1, 3, 2, 4, 5, 7, 6, 8},
		formats.NCHW4: {1, 3, 9, 9, 2, 4, 9, 9, 5, 7, 9, 9, 6, 8, 9, 9},
		formats.CHWN4: {1, 3, 9, 9, 5, 7, 9, 9, 2, 4, 9, 9, 6, 8, 9, 9},
	} {
		y := x.To(f)
		if !slices.Equal(y.Data, want) || y.Validate() != nil || !slices.Equal(y.To(formats.NCHW).Data, x.Data) {
			t.Errorf("%s: got %v, want %v and the same back", f, y.Data, want)
		}
		z := graph.NewTensor(y.Type)
		if z.SetFloat64s(y.Float64s()); !slices.Equal(z.Data, want) {
			t.Errorf("%s: storing its own values gives %v, want %v", f, z.Data, want)
		}
	}
}

func TestTensorsShareTheirBuffers(t *testing.T) {
	elements := make([]float32, 3)
	x := graph.TensorOf(elements, 1, 3, 1, 1).To(formats.NHWC)
	if graph.Elements[float32](x)[1] = 7; elements[1] != 7 {
		t.Error("the elements were copied")
	}
	if graph.Elements[int32](x) != nil {
		t.Error("floats were read as integers")
	}
}

func TestSetFloat64sTruncatesAndSaturates(t *testing.T) {
	x := graph.NewTensor(graph.Type{Encoding: graph.Encoding{DType: formats.Int8}, Shape: formats.Shape{4}})
	x.SetFloat64s([]float64{-1.9, 1.9, 1e9, math.Inf(-1)})
	if got, want := graph.Elements[int8](x), []int8{-1, 1, 127, -128}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestValidate(t *testing.T) {
	for want, bad := range map[string]graph.Type{
		"unknown element type":        {Encoding: graph.Encoding{DType: 99}},
		"comes without a scale":       {Encoding: graph.Encoding{DType: formats.Int8, ZeroPoint: 1}},
		"float32 cannot have a scale": {Encoding: graph.Encoding{Scale: 1}},
		"+Inf is not a positive":      {Encoding: graph.Encoding{DType: formats.Int8, Scale: float32(math.Inf(1))}},
		"outside the range of uint8":  {Encoding: graph.Encoding{DType: formats.Uint8, Scale: 1, ZeroPoint: -1}},
		`unknown format "any"`:        {Format: formats.Any},
		"is too large":                graph.Float32(1<<30, 1<<30, 1<<30),
	} {
		wantError(t, (&graph.Tensor{Type: bad}).Validate(), want)
	}
	shifted := graph.Tensor{Type: graph.Float32(1), Data: graph.NewTensor(graph.Float32(2)).Data[1:5]}
	wantError(t, shifted.Validate(), "not aligned")
}

func TestTypeString(t *testing.T) {
	bytes := graph.Type{Encoding: graph.Encoding{DType: formats.Uint8, Scale: 0.5, ZeroPoint: 3}, Shape: formats.Shape{1, 3, 2, 2}}
	for want, typ := range map[string]graph.Type{
		"float32 scalar":             graph.Float32(),
		"float32 2x3":                graph.Float32(2, 3).In(formats.NHWC),
		"uint8(0.5, 3) 1x3x2x2 NHWC": bytes.In(formats.NHWC),
	} {
		if got := typ.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
