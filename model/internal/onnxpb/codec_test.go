package onnxpb

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// sample has tensors on both sides of leastApart, in a graph, a node and a subgraph.
func sample(random *rand.Rand) *ModelProto {
	tensor := func() *TensorProto {
		data := make([]byte, random.IntN(3*leastApart))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		t := Tensor(strings.Repeat("w", random.IntN(8)), TensorProto_UINT8, []int{len(data)}, data)
		t.DocString = new("a field after the data")
		return t
	}
	branch := &GraphProto{Initializer: []*TensorProto{tensor()}, Output: []*ValueInfoProto{ValueInfo("y", TensorProto_FLOAT, []int{-1, 2})}}
	node := &NodeProto{OpType: new("If"), Attribute: []*AttributeProto{TensorAttribute("value", tensor()), {G: branch}}}
	g := &GraphProto{Node: []*NodeProto{{}, node, {}}, Initializer: []*TensorProto{tensor(), tensor(), tensor()}}
	return &ModelProto{IrVersion: new(int64(10)), Graph: g, OpsetImport: Opsets(map[string]int{"": 20})}
}

func TestCodecAgreesWithTheLibrary(t *testing.T) {
	for seed := range uint64(200) {
		want := sample(rand.New(rand.NewPCG(seed, 0)))
		var file bytes.Buffer
		head := &ModelProto{IrVersion: want.IrVersion, OpsetImport: want.OpsetImport}
		if err := WriteModel(&file, head, &GraphProto{Node: want.Graph.Node}, want.Graph.Initializer); err != nil {
			t.Fatal(err)
		}
		for _, unmarshal := range []func([]byte, proto.Message) error{proto.Unmarshal, Unmarshal} {
			got := &ModelProto{}
			if err := unmarshal(file.Bytes(), got); err != nil || !proto.Equal(got, want) {
				t.Fatalf("seed %d: got %v and error %v, want %v", seed, got, err, want)
			}
		}
	}
}

func TestLimitsTakeNoMemory(t *testing.T) {
	field := func(number protowire.Number, contents []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), contents)
	}
	const modelGraph, graphNode, graphInitializer, nodeAttribute, attributeGraph = 7, 1, 5, 5, 6
	var nested []byte
	for range 2 * MaxNesting {
		nested = field(graphNode, field(nodeAttribute, field(attributeGraph, nested)))
	}
	for want, body := range map[string][]byte{
		"nested over the limit of 32 deep": nested,
		"limit of 200000 nodes":            bytes.Repeat(field(graphNode, nil), 200_001),
		"limit of 4000000 tensors":         bytes.Repeat(field(graphInitializer, nil), maxMessages),
		"cut short or damaged":             field(graphNode, field(nodeAttribute, nil)[:1]),
	} {
		var m ModelProto
		err := Unmarshal(field(modelGraph, body), &m)
		if err == nil || !strings.Contains(err.Error(), want) || m.Graph != nil {
			t.Errorf("got error %v, want %q before anything is decoded", err, want)
		}
	}
}
