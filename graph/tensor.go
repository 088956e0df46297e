package graph

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/layoutopt/layoutopt/formats"
	"github.com/layoutopt/layoutopt/internal/base/panics"
	"github.com/layoutopt/layoutopt/internal/base/raw"
)

// Tensor is a typed buffer. Data is in the type's format and the machine's byte order.
// To, Float64s and SetFloat64s may panic on a tensor that [Tensor.Validate] refuses.
type Tensor struct {
	Type
	Data []byte
	// DeviceAddress, if not 0, is where the elements lie in CUDA memory of the device's primary context,
	// and Data is unused. Only a run can take such a tensor, at a port that was planned on the device.
	DeviceAddress uintptr
}

// Element is a Go type that a tensor can hold. A uint16 holds the bits of a float16: see [Uint16].
type Element interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | Uint16 | uint32 | uint64 | bool
}

// Uint16 is an element that is a 16-bit unsigned integer, where a plain uint16 would be taken for a float16.
type Uint16 uint16

// dtypeOfKind holds the element type that has the name of each kind of Go type.
var dtypeOfKind = func() (named [reflect.Float64 + 1]formats.DType) {
	for kind := range named {
		named[kind], _ = formats.ParseDType(reflect.Kind(kind).String())
	}
	return named
}()

func dtypeOf[T Element]() formats.DType {
	_, isHalf := any(*new(T)).(uint16)
	if isHalf {
		return formats.Float16
	}
	return dtypeOfKind[reflect.TypeFor[T]().Kind()]
}

// NewTensor returns a tensor of zeros (of zero points, if quantized). The type must be valid.
// It panics if the system refuses the memory.
func NewTensor(t Type) *Tensor {
	t.Dynamic = false
	tensor := &Tensor{Type: t.In(t.Format), Data: raw.Aligned(t.Bytes())}
	if t.ZeroPoint != 0 {
		for i := range len(tensor.Data) / t.DType.Size() {
			raw.Set(t.DType, tensor.Data, i, float64(t.ZeroPoint))
		}
	}
	return tensor
}

// TensorOf wraps row-major elements without a copy. No shape means a scalar.
// Whether the shape fits the elements is checked where the tensor is used.
func TensorOf[T Element](elements []T, shape ...int) *Tensor {
	return &Tensor{
		Type: Type{Encoding: Encoding{DType: dtypeOf[T]()}, Shape: shape, Format: formats.NCHW},
		Data: raw.Bytes(elements),
	}
}

// Elements returns t's buffer as a slice, in memory order and without a copy.
// It returns nil if t is nil, or T is not its element type. A uint16 reads both float16 and [Uint16].
func Elements[T Element](t *Tensor) []T {
	d := dtypeOf[T]()
	if t == nil || d != t.DType && (d != formats.Float16 || t.DType != formats.Uint16) {
		return nil
	}
	return raw.Slice[T](t.Data)
}

// Validate refuses a tensor whose type is not valid, or whose buffer does not fit that type.
func (t *Tensor) Validate() (err error) {
	defer panics.Catch(&err)
	if t == nil {
		return errors.New("the tensor is nil")
	}
	if err := t.Type.Validate(); err != nil {
		return err
	}
	if t.DeviceAddress != 0 {
		return errors.New("the tensor lies in CUDA memory")
	}
	want := t.Bytes()
	if len(t.Data) != want {
		return fmt.Errorf("%v takes %d bytes, but the buffer has %d", t.Type, want, len(t.Data))
	}
	if len(t.Data) > 0 && uintptr(unsafe.Pointer(&t.Data[0]))%uintptr(min(t.DType.Size(), int(unsafe.Alignof(int64(0))))) != 0 {
		return fmt.Errorf("the buffer is not aligned for %v", t.DType)
	}
	return nil
}

// To returns the same values in format f. It shares t's buffer where the bytes are the same.
func (t *Tensor) To(f formats.Format) *Tensor {
	if t.Layout().Matches(f.Layout(t.Shape), nil) {
		return &Tensor{Type: t.In(f), Data: t.Data}
	}
	out := NewTensor(t.In(f))
	from, to, size := t.Layout(), out.Layout(), t.DType.Size()
	for _, index := range t.Shape.Indices() {
		at := from.Offset(index...) * size
		copy(out.Data[to.Offset(index...)*size:], t.Data[at:at+size])
	}
	return out
}

// Float64s returns a copy of the elements in row-major order. Quantized ones stay integers.
func (t *Tensor) Float64s() []float64 {
	data := t.To(formats.NCHW).Data
	values := raw.Make[float64](t.Shape.Size())
	for i := range values {
		values[i] = raw.Get(t.DType, data, i)
	}
	return values
}

// SetFloat64s stores one value for each element, given in row-major order.
// Integers are truncated and saturated.
func (t *Tensor) SetFloat64s(values []float64) {
	l := t.Layout()
	for position, index := range t.Shape.Indices() {
		raw.Set(t.DType, t.Data, l.Offset(index...), values[position])
	}
}
