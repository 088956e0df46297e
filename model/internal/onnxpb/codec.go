// Package onnxpb holds the messages of an ONNX file, generated from ONNX's own onnx.proto, which is
// under the Apache License (see LICENSE).
//
// Read and WriteModel do what the protobuf library does, but make no second copy of the weights.
package onnxpb

//go:generate go build -o protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
//go:generate protoc --plugin=./protoc-gen-go --proto_path=layoutopt=. --go_out=. --go_opt=Mlayoutopt/onnx.proto=./;onnxpb layoutopt/onnx.proto
//go:generate rm protoc-gen-go

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

const (
	// maxMessages bounds what takes two bytes in a file, but hundreds in memory.
	maxMessages = 20 * graph.MaxNodes
	// MaxNesting bounds subgraphs within subgraphs. Each is three messages deep.
	MaxNesting = 32
	maxDepth   = 3*MaxNesting + 16
	// leastApart is the size from which a tensor's bytes are not worth copying.
	leastApart = 2 << 10
)

// ErrTooManyNodes is the error for more than graph.MaxNodes.
var ErrTooManyNodes = fmt.Errorf("the graph is over the limit of %d nodes", graph.MaxNodes)

var errDamaged = errors.New("the ONNX file is cut short or damaged")

// Unmarshal is Read of data.
func Unmarshal(data []byte, m proto.Message) error { return Read(bytes.NewReader(data), len(data), m) }

// Read reads so many bytes into m. Each large tensor is read straight into a buffer of its own, which can
// be collected without the others. A file that is over a limit is refused before any of it is decoded.
func Read(r io.Reader, size int, m proto.Message) error {
	return bail.Try(func() {
		s := splitter{Reader: bufio.NewReader(r)}
		merge(s.split(size, m.ProtoReflect().Descriptor(), 0), m.ProtoReflect())
	})
}

// A part of an encoded message is a run of whole fields, or else the contents of one large field.
type part struct {
	field protoreflect.FieldDescriptor
	data  []byte
	parts []part // if that is a message
}

type splitter struct {
	*bufio.Reader
	census
}

// split reads a message of that size.
func (s *splitter) split(size int, message protoreflect.MessageDescriptor, depth int) (parts []part) {
	s.count(message, depth)
	var run []byte
	endRun := func() {
		s.addFields(run, message, depth)
		parts, run = append(parts, part{data: run}), nil
	}
	for size > 0 {
		number, header, length := s.peek(size)
		size -= header + length
		field := message.Fields().ByNumber(number)
		if field == nil || length < leastApart || field.Message() == nil && field.Name() != "raw_data" {
			run = slices.Grow(run, header+length)[:len(run)+header+length]
			s.fill(run[len(run)-header-length:])
			continue
		}
		endRun()
		bail.Must(s.Discard(header))
		if field.Message() == nil {
			parts = append(parts, part{field: field, data: s.fill(raw.Weights(length))})
		} else {
			parts = append(parts, part{field: field, parts: s.split(length, field.Message(), depth+1)})
		}
	}
	endRun()
	return parts
}

// peek returns the size of the next field's tag and length, and of its contents. What has no length, or
// is not understood, is all header.
func (s *splitter) peek(size int) (_ protowire.Number, header, length int) {
	head, _ := s.Peek(min(size, 2*binary.MaxVarintLen64)) // fill reports what is missing
	number, kind, tag := protowire.ConsumeTag(head)
	value, width := protowire.ConsumeVarint(head[max(tag, 0):])
	if tag > 0 && width > 0 && kind == protowire.BytesType {
		if value > uint64(size-tag-width) {
			bail.If(errDamaged)
		}
		return number, tag + width, int(value)
	}
	_, _, header = protowire.ConsumeField(head)
	if header < 0 {
		header = size
	}
	return number, header, 0
}

func (s *splitter) fill(data []byte) []byte {
	_, err := io.ReadFull(s, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	bail.If(err)
	return data
}

// merge gives the library all but the large tensors' raw_data, which it would copy.
func merge(parts []part, m protoreflect.Message) {
	for _, p := range parts {
		switch {
		case p.field == nil:
			if (proto.UnmarshalOptions{Merge: true, AllowPartial: true}).Unmarshal(p.data, m.Interface()) != nil {
				bail.If(errDamaged)
			}
		case p.field.Message() == nil:
			m.Set(p.field, protoreflect.ValueOfBytes(p.data))
		case p.field.IsList():
			merge(p.parts, m.Mutable(p.field).List().AppendMutable().Message())
		default:
			merge(p.parts, m.Mutable(p.field).Message())
		}
	}
}

// census counts the messages in a file.
type census struct{ messages, nodes int }

func (c *census) count(message protoreflect.MessageDescriptor, depth int) {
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
}

// addFields counts the messages within some of a message's fields.
func (c *census) addFields(data []byte, message protoreflect.MessageDescriptor, depth int) {
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			bail.If(errDamaged)
		}
		field := message.Fields().ByNumber(number)
		if field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			contents, _ := protowire.ConsumeBytes(data[tag:])
			c.count(field.Message(), depth+1)
			c.addFields(contents, field.Message(), depth+1)
		}
		data = data[length:]
	}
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
