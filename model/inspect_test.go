package model

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
)

func TestInspectAModelThatCannotRun(t *testing.T) {
	file := &onnxpb.ModelProto{}
	check(t, proto.Unmarshal(withDimensions([]string{"ids", "batch", "?"}), file))
	external := onnxpb.Tensor("far", onnxpb.TensorProto_FLOAT, []int{100}, nil)
	external.DataLocation, external.ExternalData = onnxpb.TensorProto_EXTERNAL.Enum(), onnxpb.Entries(map[string]string{"location": "lost.data"})
	g := file.Graph
	g.Initializer = []*onnxpb.TensorProto{onnxpb.Tensor("near", onnxpb.TensorProto_INT8, []int{3}, []byte{1, 2, 3}), external}
	g.Output = []*onnxpb.ValueInfoProto{onnxpb.ValueInfo("label", onnxpb.TensorProto_STRING, nil)}
	g.Node = []*onnxpb.NodeProto{
		{OpType: new("Add"), Input: []string{"ids", "far"}, Output: []string{"a"}},
		{OpType: new("Det"), Input: []string{"a"}, Output: []string{"b"}},
		{OpType: new("Decode"), Domain: new("com.example"), Input: []string{"b"}, Output: []string{"label"}},
	}
	file.MetadataProps = onnxpb.Entries(map[string]string{"author": "someone"})
	want := &Summary{
		Inputs:       []PortSummary{{Name: "ids", Type: "float32", Shape: []int{-1, -1}, Dimensions: []string{"batch", ""}}},
		Outputs:      []PortSummary{{Name: "label", Type: "string"}},
		Opsets:       map[string]int{"": 17},
		Metadata:     map[string]string{"author": "someone"},
		WeightBytes:  403,
		Operators:    map[string]int{"Add": 1, "Det": 1, "com.example.Decode": 1},
		Unsupported:  []Unsupported{{"Det", "b"}, {"com.example.Decode", "label"}},
		MissingFiles: []string{"lost.data"},
	}
	got := must(Inspect(writeFile(t, t.TempDir(), "m.onnx", must(proto.Marshal(file)))))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
