package model

import (
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/opr"
)

func TestUnknownOperatorsAreKeptWhole(t *testing.T) {
	table := tensorAttr("table", vector(1, 2, 3)).int(20, 4)
	body := message{}.string(1, "body").bytes(6, message{}.bytes(1, node("z = Neg r")).bytes(12, valueInfo("z", formats.Float32))).int(20, 5)
	g := onnxGraph(graph.Float32(-1, 4), formats.Float32, tensors{"c": int64s(1)},
		node("r = Relu x"),
		node("u = com.example.Warp x _ c", intsAttr("Sizes", -1, 7).int(20, 7), stringAttr("mode", "Fast").int(20, 3), table, body),
		node("y = Relu u"))
	options := Options{KeepUnknown: true, Shapes: map[string]formats.Shape{"x": {3, 4}}}
	_, err := build(onnxFile(13, g), options)
	wantError(t, err, `node "u" (com.example.Warp)`, "declares no type and shape")

	file := message(onnxFile(13, g.bytes(13, valueInfo("u", formats.Float32, -1, 2)))).bytes(8, message{}.string(1, "com.example").int(2, 5))
	kept := must(build([]byte(file), options))
	canonical := func(attribute []byte) string {
		var decoded onnxpb.AttributeProto
		check(t, proto.Unmarshal(attribute, &decoded))
		return string(must(proto.Marshal(&decoded)))
	}
	want := opr.Opaque{
		Domain: "com.example", Type: "Warp", Opset: 5,
		Operands: []opr.OpaqueTensor{{Shape: []int{3, 4}}, {Absent: true}, {DType: formats.Int64, Shape: []int{1}}, {Shape: []int{3, 4}, Captured: "r"}},
		Results:  []opr.OpaqueTensor{{Shape: []int{3, 2}}},
		Attributes: []opr.OpaqueAttribute{
			{Name: "Sizes", Type: "ints", Ints: []int64{-1, 7}}, {Name: "mode", Type: "string", Strings: []string{"Fast"}},
			{Name: "table", Type: "proto", Proto: canonical(table)}, {Name: "body", Type: "proto", Proto: canonical(body)},
		},
	}
	if diff := cmp.Diff(want, kept.Nodes[2].Op); diff != "" {
		t.Errorf("the operator (-want +got):\n%s", diff)
	}
	wantRoundTrip(t, filepath.Join(t.TempDir(), "m.yaml"), kept)
}

func TestOutputsAndMetadata(t *testing.T) {
	metadata := map[string]string{"names": "{0: 'cat'}\n", "Names": ""}
	file := message(onnxFile(13, message{}.bytes(1, node("y = Relu x")).bytes(11, valueInfo("x", formats.Float16, -1, 4)).bytes(12, valueInfo("y", formats.Float16, -1, 4))))
	for key, value := range metadata {
		file = file.bytes(14, message{}.string(1, key).string(2, value))
	}
	m, path := must(Parse(file)), filepath.Join(t.TempDir(), "m.yaml")
	check(t, Save(path, must(m.Graph(Options{}))))
	for batch, m := range map[int]*Model{-1: m, 1: must(Open(path))} {
		if diff := cmp.Diff([]Output{{"y", formats.Float16, formats.Shape{batch, 4}}}, m.Outputs()) + cmp.Diff(metadata, m.Metadata()); diff != "" {
			t.Errorf("outputs and metadata (-want +got):\n%s", diff)
		}
	}
}
