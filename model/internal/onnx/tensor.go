package onnx

import (
	"encoding/binary"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/model/internal/bail"
	"github.com/layoutopt/layoutopt/model/internal/stored"
)

// tensor is a TensorProto. Its elements are in one of data, varints and a file.
type tensor struct {
	name     string
	dataType dataType
	shape    formats.Shape
	data     []byte
	varints  []byte
	// location names the file. A length of 0 means as much as the shape takes.
	location       string
	offset, length int64
	// sparse marks a SparseTensorProto, of which only the name is read.
	sparse bool
}

func (m *Model) decodeTensor(message field, open stored.Opener) *tensor {
	t, external := &tensor{}, false
	var rawData field
	for f := range message.fields() {
		switch f.number {
		case 1:
			t.shape = f.appendInts(t.shape)
		case 2:
			t.dataType = dataType(f.int())
		case 4:
			t.data = append(t.data, f.packed(protowire.Fixed32Type)...)
		case 5, 7, 11:
			t.varints = append(t.varints, f.packed(protowire.VarintType)...)
		case 8:
			t.name = f.string()
		case 9:
			rawData = f
		case 10:
			t.data = append(t.data, f.packed(protowire.Fixed64Type)...)
		case 13:
			t.decodeLocation(f)
		case 14:
			external = f.int() == 1
		}
	}
	if rawData.encoded != nil && len(rawData.bytes()) > 0 {
		t.data = alignInPlace(message.bytes(), rawData.bytes())
	}
	if !external {
		t.location = ""
	} else if _, opened := m.files[t.location]; !opened {
		file, err := open(t.location)
		if err != nil {
			bail.Errorf("tensor %q: %w", t.name, err)
		}
		m.files[t.location] = file
	}
	return t
}

// alignInPlace shifts data back to a float32 boundary, over bytes of the message around it that have
// been read. That spares a second copy of the weights. If there is no room, it stays where it is.
func alignInPlace(message, data []byte) []byte {
	at := cap(message) - cap(data)
	shift := stored.Misalignment(data, formats.Float32.Size())
	if shift == 0 || shift > at {
		return data
	}
	shifted := message[at-shift:][:len(data)]
	copy(shifted, data)
	return shifted
}

func (t *tensor) decodeLocation(entry field) {
	key, value := decodeEntry(entry)
	count := func() int64 {
		n, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			bail.Errorf("tensor %q has an external %s of %q", t.name, key, value)
		}
		return int64(n)
	}
	switch key {
	case "location":
		t.location = value
	case "offset":
		t.offset = count()
	case "length":
		t.length = count()
	}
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
	switch {
	case t.location != "":
		return b.external(t, int64(size))
	case t.data == nil:
		return narrowed(t.varints, e.Size)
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
		if data[i] = packed[i/2] >> (4 * (i % 2)) & 15; signed {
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

// narrowed returns the low bytes of each varint, little-endian.
func narrowed(packed []byte, size int) []byte {
	var data []byte
	for v := range varints(packed) {
		data = binary.LittleEndian.AppendUint64(data, v)[:len(data)+size]
	}
	return data
}
