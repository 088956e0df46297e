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

// dataType is TensorProto.DataType.
type dataType int

const (
	typeFloat dataType = iota + 1
	typeUint8
	typeInt8
	typeUint16
	typeInt16
	typeInt32
	typeInt64
	_ // string
	typeBool
	typeFloat16
	typeDouble
	typeUint32
	typeUint64
	typeBFloat16 dataType = 16
)

// elements gives the type that each is computed in. All floats are float32.
var elements = map[dataType]stored.Element{
	typeFloat: stored.Plain(formats.Float32), typeFloat16: stored.WideFloat16, typeBFloat16: stored.BFloat16, typeDouble: stored.Float64,
	typeInt8: stored.Plain(formats.Int8), typeInt16: stored.Int16, typeInt32: stored.Plain(formats.Int32), typeInt64: stored.Plain(formats.Int64),
	typeUint8: stored.Plain(formats.Uint8), typeUint16: stored.Uint16, typeUint32: stored.Uint32, typeUint64: stored.Uint64,
	typeBool: stored.Plain(formats.Bool),
}

func (d dataType) element() stored.Element {
	e, ok := elements[d]
	if !ok {
		bail.Errorf("ONNX element type %d is not supported", d)
	}
	return e
}

// atPort returns the type that a caller gives or gets.
func (d dataType) atPort() formats.DType {
	if d == typeFloat16 {
		return formats.Float16
	}
	return elements[d].DType
}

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
		size := bail.Must(e.Bytes(t.shape))
		bail.If(b.budget.Take(int64(t.shape.Size() * e.DType.Size())))
		data := t.data
		if t.location != "" {
			data = b.external(t, int64(size))
		} else if data == nil {
			data = narrowed(t.varints, e.Size)
		}
		loaded = bail.Must(e.Tensor(t.shape, data, binary.LittleEndian))
	})
	if err != nil {
		bail.Errorf("tensor %q: %w", t.name, err)
	}
	return loaded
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
