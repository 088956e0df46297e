package model

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
)

// withDimensions returns a model that hands back its inputs, each with a name and then those of its dimensions.
func withDimensions(inputs ...[]string) []byte {
	g := &onnxpb.GraphProto{}
	for _, names := range inputs {
		in := onnxpb.ValueInfo(names[0], onnxpb.TensorProto_FLOAT, make([]int, len(names)-1))
		for axis, dimension := range in.Type.GetTensorType().Shape.Dim {
			dimension.Value = &onnxpb.TensorShapeProto_Dimension_DimParam{DimParam: names[axis+1]}
		}
		g.Input, g.Output = append(g.Input, in), append(g.Output, in)
	}
	return must(proto.Marshal(&onnxpb.ModelProto{IrVersion: new(int64(9)), Graph: g, OpsetImport: onnxpb.Opsets(map[string]int{"": 17})}))
}

func TestShapesByDimension(t *testing.T) {
	type shapes = map[string]formats.Shape
	text := withDimensions([]string{"ids", "batch", "seq"}, []string{"mask", "batch", "seq"})
	mixed := withDimensions([]string{"a", "batch", "seq"}, []string{"b", "?", "?"}, []string{"c", "?", "seq"})
	for _, c := range []struct {
		file []byte
		shapes
		want string
	}{
		{text, shapes{"seq": {5}}, "[1x5 1x5]"},
		{text, shapes{"seq": {5}, "batch": {2}}, "[2x5 2x5]"},
		{text, shapes{"mask": {3, 7}}, "[3x7 3x7]"},
		{text, shapes{"ids": {1, 2}, "mask": {3, 7}}, "[1x2 3x7]"},
		{withDimensions([]string{"x", "n", "m"}), shapes{"": {2, 3}}, "[2x3]"},
		{withDimensions([]string{"x", "n", "n"}, []string{"y", "n"}), shapes{"x": {2, 3}}, "[2x3 1]"},
		{mixed, shapes{"b": {2, 3}, "seq": {4}}, "[1x4 2x3 1x4]"},
		{text, nil, `input "ids" is ?x?, input "mask" is ?x?: fix their open dimensions, as in WithShape("seq", 128)`},
		{mixed, nil, `input "a" is ?x?, input "b" is ?x?, input "c" is ?x?: fix their open dimensions, as in WithShape("seq", 128), WithShape("b", 1, 128)`},
		{text, shapes{"seq": {5}, "ids": {1, 6}}, `input "ids" is ?x5, so it cannot be 1x6`},
		{text, shapes{"seq": {1, 5}}, `dimension "seq" takes one extent of 0 or more, not 1x5`},
		{text, shapes{"sequ": {5}}, `unknown input or dimension "sequ": did you mean "seq"?`},
		{text, shapes{"": {1, 5}}, `the model has 2 inputs, so the shape 1x5 needs a name: one of ["ids" "mask"]`},
	} {
		g, err := build(c.file, Options{Shapes: c.shapes})
		got := fmt.Sprint(err)
		if err == nil {
			var taken []formats.Shape
			for _, port := range g.Inputs {
				taken = append(taken, port.Value.Shape)
			}
			got = fmt.Sprint(taken)
		}
		if got != c.want {
			t.Errorf("%v: got %s, want %s", c.shapes, got, c.want)
		}
	}
}
