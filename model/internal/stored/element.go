// Package stored turns the bytes of files into tensors, and keeps count of the memory they take.
package stored

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Element is an element type as files have it. Those that tensors lack are converted.
type Element struct {
	// Size is the bytes of one element in a file.
	Size int
	// DType is the type of the tensor that it is read into.
	DType formats.DType
	// convert fills to from elements in the machine's byte order. Nil keeps the bytes.
	convert func(to, from []byte)
}

// Plain returns the element that files and tensors hold alike.
func Plain(d formats.DType) Element {
	if d == formats.Bool {
		return converted(d, func(b uint8) bool { return b != 0 })
	}
	return Element{Size: d.Size(), DType: d}
}

// The elements that are converted.
var (
	WideFloat16 = converted(formats.Float32, func(v uint16) float32 { return float16.Frombits(v).Float32() })
	BFloat16    = converted(formats.Float32, raw.BFloat16.Float32)
)

func converted[From, To raw.Element](d formats.DType, convert func(From) To) Element {
	return Element{Size: len(raw.Bytes(make([]From, 1))), DType: d, convert: func(to, from []byte) {
		out := raw.Slice[To](to)
		for i, v := range raw.Slice[From](from) {
			out[i] = convert(v)
		}
	}}
}

// Bytes returns the size in a file of a tensor of that shape, or why there is no such tensor.
func (e Element) Bytes(shape formats.Shape) (int, error) {
	if err := shape.Validate(); err != nil {
		return 0, err
	}
	return shape.Size() * e.Size, nil
}

// Tensor returns the row-major tensor that data holds. It never changes data, and shares it if it can.
func (e Element) Tensor(shape formats.Shape, data []byte, order binary.ByteOrder) (*graph.Tensor, error) {
	size, err := e.Bytes(shape)
	if err != nil {
		return nil, err
	}
	if len(data) != size {
		return nil, fmt.Errorf("shape %v takes %d bytes, but there are %d", shape, size, len(data))
	}
	if !isNative(order) {
		data = swapped(data, e.Size)
	} else if uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(e.Size) != 0 {
		data = aligned(data)
	}
	t := graph.Type{Encoding: graph.Encoding{DType: e.DType}, Shape: shape, Format: formats.NCHW}
	if e.convert == nil {
		return &graph.Tensor{Type: t, Data: data[:size:size]}, nil
	}
	tensor := graph.NewTensor(t)
	e.convert(tensor.Data, data)
	return tensor, nil
}

// LittleEndian returns t's elements in row-major order, as files hold them.
func LittleEndian(t *graph.Tensor) []byte {
	data := t.To(formats.NCHW).Data
	if isNative(binary.LittleEndian) {
		return data
	}
	return swapped(data, t.DType.Size())
}

func isNative(order binary.ByteOrder) bool { return order.Uint16(raw.Bytes([]uint16{1})) == 1 }

func aligned(data []byte) []byte { return append(raw.Aligned(len(data))[:0], data...) }

func swapped(data []byte, size int) []byte {
	data = aligned(data)
	for element := range slices.Chunk(data, size) {
		slices.Reverse(element)
	}
	return data
}
