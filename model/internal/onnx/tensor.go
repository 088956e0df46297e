package onnx

import (
	"encoding/binary"
	"strconv"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/bail"
	"github.com/layoutopt/layoutopt/internal/base/lists"
	"github.com/layoutopt/layoutopt/model/internal/onnxpb"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// tensor is a TensorProto. Its elements are in data, little-endian, or in a file.
type tensor struct {
	name     string
	dataType dataType
	shape    formats.Shape
	data     []byte
	// location names the file. A length of 0 means as much as the shape takes.
	location       string
	offset, length int64
	// sparse marks a SparseTensorProto, of which only the name is read.
	sparse bool
}

func (m *Model) decodeTensor(p *onnxpb.TensorProto, open stored.Opener) *tensor {
	for _, extent := range p.Dims {
		wantExtent("tensor", p.GetName(), extent)
	}
	t := &tensor{name: p.GetName(), dataType: dataType(p.GetDataType()), shape: lists.Map(p.Dims, clamped), data: p.RawData}
	switch {
	case p.GetDataLocation() == onnxpb.TensorProto_EXTERNAL:
		m.locate(t, decodeEntries(p.ExternalData), open)
	case len(t.data) > 0 || !t.dataType.isSupported():
	case p.FloatData != nil:
		t.data = stored.LittleEndian(graph.TensorOf(p.FloatData, len(p.FloatData)))
	case p.DoubleData != nil:
		t.data = stored.LittleEndian(graph.TensorOf(p.DoubleData, len(p.DoubleData)))
	default:
		size := t.dataType.element().Size
		t.data = appendLow(appendLow(appendLow(nil, p.Int32Data, size), p.Int64Data, size), p.Uint64Data, size)
	}
	return t
}

// appendLow appends the low bytes of each integer, little-endian.
func appendLow[T int32 | int64 | uint64](data []byte, integers []T, size int) []byte {
	for _, v := range integers {
		data = binary.LittleEndian.AppendUint64(data, uint64(v))[:len(data)+size]
	}
	return data
}

// locate notes where an external tensor lies, and opens its file.
func (m *Model) locate(t *tensor, entries map[string]string, open stored.Opener) {
	count := func(key string) int64 {
		value, given := entries[key]
		n, err := strconv.ParseUint(value, 10, 63)
		if given && err != nil {
			bail.Errorf("tensor %q has an external %s of %q", t.name, key, value)
		}
		return int64(n)
	}
	t.location, t.offset, t.length = entries["location"], count("offset"), count("length")
	if _, ok := m.files[t.location]; ok {
		return
	}
	file, err := open(t.location)
	if err != nil {
		bail.Errorf("tensor %q: %w", t.name, err)
	}
	m.files[t.location] = file
}

// load returns the elements of t, counted against the budget.
func (b *builder) load(t *tensor) *graph.Tensor {
	var loaded *graph.Tensor
	err := bail.Try(func() {
		e := t.dataType.element()
		bail.If(t.shape.Validate())
		bail.If(b.budget.Take(int64(t.shape.Size() * e.DType.Size())))
		data := b.contents(t)
		if t.dataType.isNibble() {
			data = unpackNibbles(data, t.shape.Size(), t.dataType == typeInt4)
		}
		loaded = bail.Must(e.Tensor(t.shape, data, binary.LittleEndian))
	})
	if err != nil {
		bail.Errorf("tensor %q: %w", t.name, err)
	}
	return loaded
}

// contents returns t's elements as its raw_data would hold them.
func (b *builder) contents(t *tensor) []byte {
	e := t.dataType.element()
	size := bail.Must(e.Bytes(t.shape))
	if t.dataType.isNibble() {
		size = (size + 1) / 2
	}
	if t.location != "" {
		return b.external(t, int64(size))
	}
	return t.data
}

// unpackNibbles gives each of so many 4-bit integers a byte. The low half of a byte comes first.
func unpackNibbles(packed []byte, count int, signed bool) []byte {
	if len(packed) != (count+1)/2 {
		bail.Errorf("%d elements take %d bytes, but there are %d", count, (count+1)/2, len(packed))
	}
	data := make([]byte, count)
	for i := range data {
		data[i] = packed[i/2] >> (4 * (i % 2)) & 15
		if signed {
			data[i] = byte(int8(data[i]<<4) >> 4)
		}
	}
	return data
}

func (b *builder) external(t *tensor, size int64) []byte {
	file := b.model.files[t.location]
	if t.length != 0 && t.length != size {
		bail.Errorf("shape %v takes %d bytes, but its external length is %d", t.shape, size, t.length)
	}
	if !b.filesRead[t.location] {
		bail.If(b.budget.Afford(file.Size - size))
		b.filesRead[t.location] = true
	}
	data := bail.Must(file.Bytes())
	if t.offset > int64(len(data))-size {
		bail.Errorf("%q is cut short: it has %d bytes, want %d from offset %d", t.location, len(data), size, t.offset)
	}
	return data[t.offset:][:size]
}
