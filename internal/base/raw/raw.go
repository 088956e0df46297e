// Package raw reads and writes typed elements in byte buffers, in the machine's byte order.
package raw

import (
	"math"
	"unsafe"

	"github.com/x448/float16"

	"github.com/layoutopt/layoutopt/formats"
)

// Element is a Go type that a tensor can hold.
type Element interface {
	~float32 | ~float64 | ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~bool
}

// Slice views data as elements, without a copy.
func Slice[T Element](data []byte) []T {
	var zero T
	n := len(data) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// Bytes views elements as bytes, without a copy.
func Bytes[T Element](elements []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(zero)))
}

// CacheLine is the alignment at which no vector straddles two lines.
const CacheLine = 64

// Aligned is [Make] for n bytes that start on a cache line.
func Aligned(n int) []byte {
	if n < CacheLine {
		return Bytes(make([]uint64, (n+7)/8))[:n]
	}
	data := Make[byte](n + CacheLine - 1)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % CacheLine)
	return data[skip : skip+n : skip+n]
}

// Get returns element i of data.
func Get(d formats.DType, data []byte, i int) float64 {
	switch d {
	case formats.Float32:
		return float64(Slice[float32](data)[i])
	case formats.Float16:
		return float64(Slice[float16.Float16](data)[i].Float32())
	case formats.BFloat16:
		return float64(Slice[BFloat16](data)[i].Float32())
	case formats.Int8:
		return float64(int8(data[i]))
	case formats.Int32:
		return float64(Slice[int32](data)[i])
	case formats.Int64:
		return float64(Slice[int64](data)[i])
	case formats.Uint8, formats.Bool:
		return float64(data[i])
	default:
		panic("cannot read an element of " + d.String())
	}
}

// Set stores v as element i of data. Integers are truncated and saturated, and take NaN as their least value.
func Set(d formats.DType, data []byte, i int, v float64) {
	switch d {
	case formats.Float32:
		Slice[float32](data)[i] = float32(v)
	case formats.Float16:
		Slice[float16.Float16](data)[i] = float16.Fromfloat32(float32(v))
	case formats.BFloat16:
		Slice[BFloat16](data)[i] = ToBFloat16(float32(v))
	case formats.Bool:
		data[i] = 0
		if v != 0 {
			data[i] = 1
		}
	case formats.Int32:
		Slice[int32](data)[i] = int32(saturate(d, v))
	case formats.Int64:
		Slice[int64](data)[i] = saturate(d, v)
	case formats.Int8, formats.Uint8:
		data[i] = byte(saturate(d, v))
	default:
		panic("cannot write an element of " + d.String())
	}
}

func saturate(d formats.DType, v float64) int64 {
	low, high := d.Range()
	switch {
	case v >= math.MaxInt64 && d == formats.Int64:
		return math.MaxInt64 // which float64 cannot hold
	case v >= low:
		return int64(min(v, high))
	default:
		return int64(low)
	}
}
