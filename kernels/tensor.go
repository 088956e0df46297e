package kernels

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/graph"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Encoding is an element type and, for int8 and uint8, its quantization: a stored q stands for
// (q - ZeroPoint) * Scale. The zero value is float32.
type Encoding = graph.Encoding

// Tensor describes a slice that holds one tensor, contiguously.
type Tensor struct {
	// Shape is the logical N, C, H and W, whatever the format.
	Shape [4]int
	// Format is NCHW by default. The padding lanes of a last block must hold zero, or the zero point.
	Format formats.Format
	Encoding
}

// Len returns the elements in the tensor's slice, padding lanes included, or 0 if it is not valid.
func (t Tensor) Len() int {
	if t.check() != nil {
		return 0
	}
	return t.typ().Bytes() / t.DType.Size()
}

func (t Tensor) typ() graph.Type {
	return graph.Type{Encoding: t.Encoding, Shape: t.Shape[:], Format: cmp.Or(t.Format, formats.NCHW)}
}

func (t Tensor) check() error {
	typ := t.typ()
	if !typ.Format.Valid() || !typ.Format.IsBasic() {
		return fmt.Errorf("no kernel works in the format %q: want an order of NCHW with at most a block of channels, as in NHWC or NCHW8", t.Format)
	}
	if slices.Min(t.Shape[:]) < 1 {
		return fmt.Errorf("the shape is %v, want every extent to be at least 1", t.Shape)
	}
	return typ.Validate()
}

// Element is a type that a slice may hold. A uint16 holds the bits of a float16.
type Element interface {
	~float32 | ~uint16 | ~int8 | ~uint8 | ~int32
}

// Buffer is a slice of any element type. The zero value is no slice.
type Buffer struct {
	dtype formats.DType
	data  []byte
}

// Slice wraps a slice, without a copy.
func Slice[T Element](elements []T) Buffer {
	b := Buffer{data: raw.Bytes(elements)}
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Float32:
		b.dtype = formats.Float32
	case reflect.Uint16:
		b.dtype = formats.Float16
	case reflect.Int8:
		b.dtype = formats.Int8
	case reflect.Uint8:
		b.dtype = formats.Uint8
	case reflect.Int32:
		b.dtype = formats.Int32
	}
	return b
}

// holds returns an error unless b is exactly so many bytes of an element type.
func (b Buffer) holds(d formats.DType, bytes int) error {
	if b.dtype != d || len(b.data) != bytes {
		return fmt.Errorf("got %d elements of %v, want %d of %v", len(b.data)/b.dtype.Size(), b.dtype, bytes/d.Size(), d)
	}
	return nil
}

func (b Buffer) overlaps(other Buffer) bool {
	from, otherFrom := uintptr(unsafe.Pointer(unsafe.SliceData(b.data))), uintptr(unsafe.Pointer(unsafe.SliceData(other.data)))
	return from < otherFrom+uintptr(len(other.data)) && otherFrom < from+uintptr(len(b.data))
}
