// Package onnxpb holds the messages of an ONNX file, generated from ONNX's own onnx.proto, which is
// under the Apache License (see LICENSE).
//
// Unmarshal and WriteModel do what the protobuf library does, but leave the weights where they are.
package onnxpb

//go:generate go build -o protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
//go:generate protoc --plugin=./protoc-gen-go --proto_path=layoutopt=. --go_out=. --go_opt=Mlayoutopt/onnx.proto=./;onnxpb layoutopt/onnx.proto
//go:generate rm protoc-gen-go

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

const (
	// maxMessages bounds what takes two bytes in a file, but hundreds in memory.
	maxMessages = 20 * graph.MaxNodes
	// MaxNesting bounds subgraphs within subgraphs. Each is three messages deep.
	MaxNesting = 32
	maxDepth   = 3*MaxNesting + 16
	// leastShared is the size from which a tensor's bytes are not worth copying.
	leastShared = 128
)

// ErrTooManyNodes is the error for more than graph.MaxNodes.
var ErrTooManyNodes = fmt.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)

var errDamaged = errors.New("the ONNX file is cut short or damaged")

// Unmarshal reads data into m, and takes it for its own: weights stay in it, shifted into alignment.
// A file that is over a limit is refused before any memory is taken for it.
func Unmarshal(data []byte, m proto.Message) error {
	return bail.Try(func() {
		new(census).add(data, m.ProtoReflect().Descriptor(), 0)
		mergeShared(data, m.ProtoReflect())
	})
}

// A span is a field that has a length. Within its message, its tag is at start and its contents stop at end.
type span struct {
	protoreflect.FieldDescriptor
	start, end int
	contents   []byte
}

// spans yields those of an encoded message's known fields that have a length.
func spans(data []byte, message protoreflect.MessageDescriptor) iter.Seq[span] {
	return func(yield func(span) bool) {
		for end := 0; end < len(data); {
			start := end
			number, kind, length := protowire.ConsumeField(data[start:])
			if length < 0 {
				bail.If(errDamaged)
			}
			end = start + length
			field := message.Fields().ByNumber(number)
			if field == nil || kind != protowire.BytesType {
				continue
			}
			_, _, tag := protowire.ConsumeTag(data[start:])
			contents, _ := protowire.ConsumeBytes(data[start+tag:])
			if !yield(span{field, start, end, contents}) {
				return
			}
		}
	}
}

// census counts the messages in a file.
type census struct{ messages, nodes int }

func (c *census) add(data []byte, message protoreflect.MessageDescriptor, depth int) {
	c.messages++
	if message.Name() == "NodeProto" {
		c.nodes++
	}
	switch {
	case c.nodes > graph.MaxNodes:
		bail.If(ErrTooManyNodes)
	case c.messages > maxMessages:
		bail.Errorf("the file is over the limit of %d tensors, attributes and dimensions", maxMessages)
	case depth > maxDepth:
		bail.Errorf("subgraphs or types are nested over the limit of %d deep", MaxNesting)
	}
	for field := range spans(data, message) {
		if field.Message() != nil {
			c.add(field.contents, field.Message(), depth+1)
		}
	}
}

// mergeShared gives the library all of data but each tensor's raw_data, which it would copy.
func mergeShared(data []byte, m protoreflect.Message) {
	done := 0
	mergeUpTo := func(end int) {
		if (proto.UnmarshalOptions{Merge: true, AllowPartial: true}).Unmarshal(data[done:end], m.Interface()) != nil {
			bail.If(errDamaged)
		}
	}
	for field := range spans(data, m.Descriptor()) {
		if len(field.contents) < leastShared || field.Message() == nil && field.Name() != "raw_data" {
			continue
		}
		mergeUpTo(field.start)
		done = field.end
		switch {
		case field.Message() == nil:
			// The tag and the length take three bytes or more, which is room to reach a float32's boundary.
			shifted := data[field.end-len(field.contents)-stored.Misalignment(field.contents, 4):][:len(field.contents)]
			copy(shifted, field.contents)
			m.Set(field.FieldDescriptor, protoreflect.ValueOfBytes(shifted))
		case field.IsList():
			mergeShared(field.contents, m.Mutable(field.FieldDescriptor).List().AppendMutable().Message())
		default:
			mergeShared(field.contents, m.Mutable(field.FieldDescriptor).Message())
		}
	}
	mergeUpTo(len(data))
}

// WriteModel writes m with a graph that is g and the initializers. It encodes those one at a time.
func WriteModel(w io.Writer, m *ModelProto, g *GraphProto, initializers []*TensorProto) error {
	parts, size := []proto.Message{g}, proto.Size(g)
	for _, t := range initializers {
		part := &GraphProto{Initializer: []*TensorProto{t}}
		parts, size = append(parts, part), size+proto.Size(part)
	}
	return bail.Try(func() {
		graphField := m.ProtoReflect().Descriptor().Fields().ByName("graph").Number()
		buffer := protowire.AppendTag(bail.Must(proto.Marshal(m)), graphField, protowire.BytesType)
		buffer = protowire.AppendVarint(buffer, uint64(size))
		for _, part := range parts {
			buffer = bail.Must(proto.MarshalOptions{}.MarshalAppend(buffer, part))
			bail.Must(w.Write(buffer))
			buffer = buffer[:0]
		}
	})
}
